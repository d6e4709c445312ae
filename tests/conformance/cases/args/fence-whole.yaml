files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    ---
    ```sh
    gh pr view $ARGUMENTS
    ```
invoke: /s 7
expect:
  text: |-
    ```sh
    gh pr view 7
    ```

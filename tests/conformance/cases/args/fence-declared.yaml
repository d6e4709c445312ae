files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    argument-hint: <pr>
    ---
    ```sh
    gh pr view $0
    ```
invoke: /s 7
expect:
  text: |-
    ```sh
    gh pr view 7
    ```

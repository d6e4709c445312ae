files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    ---
    ```sh
    gh pr view $0
    ```
invoke: /s 7
differs: $N is text in a skill that takes no positional arguments
expect:
  text: |-
    ```sh
    gh pr view $0
    ```


    ARGUMENTS: 7

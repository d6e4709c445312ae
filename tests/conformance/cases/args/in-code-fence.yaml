files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    ---
    ```sh
    awk '{print $1}' $0
    ```
invoke: /s f g
differs: $N is text in a skill that takes no positional arguments
expect:
  text: |-
    ```sh
    awk '{print $1}' $0
    ```


    ARGUMENTS: f g

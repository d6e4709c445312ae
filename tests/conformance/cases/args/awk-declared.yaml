files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    argument-hint: <file>
    ---
    Sum $0:

    ```sh
    awk '{print $1}' $0
    ```
invoke: /s f g
expect:
  text: |-
    Sum f:

    ```sh
    awk '{print $1}' f
    ```


    ARGUMENTS: f g
differs: nothing typed is lost

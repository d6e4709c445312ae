files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    ---
    ```sh
    awk '{print $1}' f
    ```
invoke: /s f g
expect:
  text: |-
    ```sh
    awk '{print $1}' f
    ```


    ARGUMENTS: f g

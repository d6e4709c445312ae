files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    ---
    ```bash
    f() { echo "$1"; }
    cp $1 $2
    ```
invoke: /s a b c
differs: $N is text in a skill that takes no positional arguments
expect:
  text: |-
    ```bash
    f() { echo "$1"; }
    cp $1 $2
    ```


    ARGUMENTS: a b c

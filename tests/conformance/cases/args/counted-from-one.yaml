files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    argument-hint: <a> <b>
    ---
    Move $1 to $2
invoke: /s red blue
rule: nothing typed is lost
expect:
  text: |-
    Move blue to $2


    ARGUMENTS: red blue

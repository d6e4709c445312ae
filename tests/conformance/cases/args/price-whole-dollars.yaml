files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    ---
    Charge $1 per seat and $2/month
invoke: /s a b c
differs: $N is text in a skill that takes no positional arguments
expect:
  text: |-
    Charge $1 per seat and $2/month


    ARGUMENTS: a b c

files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    ---
    Costs $100 or $1.50 or $1,000
invoke: /s a b
expect:
  text: |-
    Costs $100 or $1.50 or $1,000


    ARGUMENTS: a b

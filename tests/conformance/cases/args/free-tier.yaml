files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    ---
    Start at $0, then $49 a month.
invoke: /s plan
rule: $0 among prices is a price
expect:
  text: |-
    Start at $0, then $49 a month.


    ARGUMENTS: plan

files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    ---
    Body
invoke: /s a b
expect:
  text: |-
    Body


    ARGUMENTS: a b

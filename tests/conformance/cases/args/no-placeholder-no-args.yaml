files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    ---
    Body
invoke: /s
expect:
  text: Body

files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    name: other
    description: D
    ---
    B
invoke: /other
expect:
  text: B
  menu:
    - s
  listed:
    s: D

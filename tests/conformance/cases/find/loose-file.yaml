files:
  repo/.claude/skills/s.md: |
    ---
    description: D
    ---
    B
expect:
  menu: []
  listed: {}

files:
  .claude/skills/s/SKILL.md: |
    ---
    description: D
    ---
    B
  repo/x: ''
expect:
  menu: []
  listed: {}

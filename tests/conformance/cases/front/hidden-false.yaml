files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    user-invocable: false
    ---
    B
invoke: /s
expect:
  error: not-invocable
  menu: []

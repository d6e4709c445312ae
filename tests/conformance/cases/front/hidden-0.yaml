files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    user-invocable: 0
    ---
    B
invoke: /s
expect:
  error: not-invocable
  menu: []

files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    user-invocable: off
    ---
    B
invoke: /s
expect:
  error: not-invocable
  menu: []

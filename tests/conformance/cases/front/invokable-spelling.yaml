files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    user-invokable: false
    ---
    B
invoke: /s
differs: key spelling is forgiven
expect:
  menu: []
  listed:
    s: D
  error: not-invocable

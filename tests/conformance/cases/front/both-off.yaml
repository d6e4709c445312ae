files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    user-invocable: false
    disable-model-invocation: true
    ---
    B
invoke: /s
expect:
  error: not-invocable
  menu: []

files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    disable-model-invocation: true
    ---
    B
invoke: /s
by: model
expect:
  error: not-invocable
  menu:
    - s
  listed: {}

files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    argument-hint: [a] [b]
    disable-model-invocation: true
    ---
    B
invoke: /s
expect:
  text: B
  menu:
    - s
  listed: {}

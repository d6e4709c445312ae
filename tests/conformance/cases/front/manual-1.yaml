files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    disable-model-invocation: 1
    ---
    B
invoke: /s
expect:
  text: B
  menu:
    - s
  listed: {}

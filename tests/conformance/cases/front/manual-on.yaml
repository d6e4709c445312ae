files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    disable-model-invocation: on
    ---
    B
invoke: /s
expect:
  text: B
  menu:
    - s
  listed: {}

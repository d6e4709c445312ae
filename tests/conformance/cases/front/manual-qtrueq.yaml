files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    disable-model-invocation: "true"
    ---
    B
invoke: /s
expect:
  text: B
  menu:
    - s
  listed: {}

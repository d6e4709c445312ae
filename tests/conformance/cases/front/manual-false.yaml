files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    disable-model-invocation: false
    ---
    B
invoke: /s
expect:
  text: B
  menu:
    - s
  listed:
    s: D

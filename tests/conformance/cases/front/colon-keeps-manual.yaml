files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: Use when: asked
    disable-model-invocation: true
    ---
    B
invoke: /s
expect:
  text: B
  menu:
    - s
  listed: {}

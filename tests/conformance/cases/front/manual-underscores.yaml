files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    disable_model_invocation: true
    ---
    B
invoke: /s
differs: key spelling is forgiven
expect:
  text: B
  menu:
    - s
  listed: {}

files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: Use when: asked
    user-invocable: false
    ---
    B
invoke: /s
expect:
  error: not-invocable
  menu: []

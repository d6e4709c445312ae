files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    user-invocable: false
    ---
    B
invoke: /s
by: model
expect:
  text: B
  menu: []
  listed:
    s: D

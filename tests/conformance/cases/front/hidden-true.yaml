files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    user-invocable: true
    ---
    B
invoke: /s
expect:
  text: B
  menu:
    - s
  listed:
    s: D

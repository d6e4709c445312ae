files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: 42
    ---
    B
invoke: /s
expect:
  text: B
  menu:
    - s
  listed:
    s: '42'

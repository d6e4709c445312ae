files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: first
    description: second
    ---
    B
invoke: /s
expect:
  text: B
  menu:
    - s
  listed:
    s: second

files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    name: other
    description: D
    ---
    B
invoke: /s
expect:
  text: B
  menu:
    - s
  listed:
    s: D

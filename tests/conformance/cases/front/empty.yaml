files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    ---
    First line
invoke: /s
expect:
  text: First line
  menu:
    - s
  listed:
    s: First line

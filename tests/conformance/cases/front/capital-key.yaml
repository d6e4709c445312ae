files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    Description: D
    ---
    B
invoke: /s
differs: key spelling is forgiven
expect:
  text: B
  menu:
    - s
  listed:
    s: D

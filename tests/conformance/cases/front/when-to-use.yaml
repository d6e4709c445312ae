files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    when_to_use: W
    ---
    B
invoke: /s
expect:
  text: B
  menu:
    - s
  listed:
    s: D - W

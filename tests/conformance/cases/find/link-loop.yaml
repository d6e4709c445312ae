files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    ---
    B
invoke: /s
links:
  repo/.claude/skills/loop: repo/.claude/skills
expect:
  text: B
  menu:
    - s
  listed:
    s: D

files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    name: My Skill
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

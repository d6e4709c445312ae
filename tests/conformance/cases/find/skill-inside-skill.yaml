files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    ---
    B
  repo/.claude/skills/s/sub/SKILL.md: |
    ---
    description: D
    ---
    B
expect:
  menu:
    - s
  listed:
    s: D

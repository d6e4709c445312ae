files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    ---
    B
links:
  home/.claude/skills/t: repo/.claude/skills/s
expect:
  menu:
    - t
  listed:
    t: D

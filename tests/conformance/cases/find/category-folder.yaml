files:
  repo/.claude/skills/group/s/SKILL.md: |
    ---
    description: D
    ---
    B
differs: grouping folders are searched
expect:
  menu:
    - s
  listed:
    s: D

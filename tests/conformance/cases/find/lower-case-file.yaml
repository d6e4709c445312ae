files:
  repo/.claude/skills/s/skill.md: |
    ---
    description: D
    ---
    B
differs: the file name is matched in any case
expect:
  menu:
    - s
  listed:
    s: D

files:
  repo/.claude/skills/.hidden/SKILL.md: |
    ---
    description: D
    ---
    B
expect:
  menu:
    - .hidden
  listed:
    .hidden: D

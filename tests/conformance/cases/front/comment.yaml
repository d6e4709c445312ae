files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    # note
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

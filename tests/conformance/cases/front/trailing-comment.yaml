files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D # a note
    ---
    B
invoke: /s
expect:
  text: B
  menu:
    - s
  listed:
    s: D

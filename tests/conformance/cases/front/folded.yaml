files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: >
      one
      two
    ---
    B
invoke: /s
expect:
  text: B
  menu:
    - s
  listed:
    s: one two

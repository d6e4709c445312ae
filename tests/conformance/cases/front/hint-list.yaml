files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    argument-hint: [issue-number]
    ---
    B
invoke: /s
expect:
  text: B
  menu:
    - s
  listed:
    s: D

files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    ---
    \\$0
invoke: /s a
expect:
  text: \\a

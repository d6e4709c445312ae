files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    context: fork
    ---
    Do $ARGUMENTS
invoke: /s x
expect:
  text: Do x
  context: fork

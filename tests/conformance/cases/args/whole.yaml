files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    ---
    Fix $ARGUMENTS now
invoke: /s 123
expect:
  text: Fix 123 now

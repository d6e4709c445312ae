files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    ---
    Fix [$ARGUMENTS]
invoke: /s
expect:
  text: Fix []

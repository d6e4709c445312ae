files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    ---
    Fix $0 / $ARGUMENTS
invoke: /s a b
by: model
expect:
  text: Fix a / a b

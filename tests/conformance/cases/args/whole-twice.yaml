files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    ---
    $ARGUMENTS and $ARGUMENTS
invoke: /s a b
expect:
  text: a b and a b

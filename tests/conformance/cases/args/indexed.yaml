files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    ---
    $ARGUMENTS[1]|$ARGUMENTS[0]
invoke: /s a b
expect:
  text: b|a

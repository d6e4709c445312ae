files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    ---
    [$0] <$ARGUMENTS>
invoke: /s $ARGUMENTS b
expect:
  text: '[$ARGUMENTS] <$ARGUMENTS b>'

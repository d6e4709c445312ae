files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    ---
    [$0][$1][$2] <$ARGUMENTS>
invoke: /s it's not working
expect:
  text: '[it''s][not][working] <it''s not working>'

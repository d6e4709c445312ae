files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    ---
    <$ARGUMENTS>
invoke: /s $& $$ $` \1 \g<0>
expect:
  text: <$& $$ $` \1 \g<0>>

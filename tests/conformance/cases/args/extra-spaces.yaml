files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    ---
    <$ARGUMENTS>[$1]
invoke: '/s   a    b  '
expect:
  text: <a    b>[b]

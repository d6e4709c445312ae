files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    ---
    [$0] <$ARGUMENTS>
invoke: /s $HOME
expect:
  text: '[$HOME] <$HOME>'

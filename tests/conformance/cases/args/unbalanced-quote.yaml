files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    ---
    [$0][$1] <$ARGUMENTS>
invoke: /s "abc def
expect:
  text: '["abc def][$1] <"abc def>'

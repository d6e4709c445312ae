files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    ---
    [$0][$1]
invoke: /s '$1' b
expect:
  text: '[$1][b]'

files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    ---
    [$0][$1][$2]
invoke: /s a "" c
expect:
  text: '[a][][c]'

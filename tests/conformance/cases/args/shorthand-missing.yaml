files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    ---
    [$0][$1][$2]
invoke: /s a
expect:
  text: '[a][$1][$2]'

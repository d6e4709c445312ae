files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    ---
    [$0][$1][$2]
invoke: '/s issue #42 now'
expect:
  text: '[issue][#42][now]'

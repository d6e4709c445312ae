files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    ---
    [$0][$1][$2][$3]
invoke: /s a | b;c d
expect:
  text: '[a][|][b;c][d]'

files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    ---
    [$0][$1]
invoke: /s f(x) y
expect:
  text: '[f(x)][y]'

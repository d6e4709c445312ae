files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    ---
    [$0][$1]
invoke: /s https://example.com/a?b=1&c=2 y
expect:
  text: '[https://example.com/a?b=1&c=2][y]'

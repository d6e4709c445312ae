files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    ---
    [$0][$1]
invoke: /s 'hello world' x
expect:
  text: '[hello world][x]'

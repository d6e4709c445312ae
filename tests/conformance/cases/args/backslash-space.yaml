files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    ---
    [$0][$1]
invoke: /s a\ b c
expect:
  text: '[a b][c]'

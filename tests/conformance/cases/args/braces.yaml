files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    ---
    [${0}][${ARGUMENTS}][$0]
invoke: /s a
expect:
  text: '[${0}][${ARGUMENTS}][a]'

files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    ---
    [${HOME}][${NOPE}][$PATH]
invoke: /s
expect:
  text: '[${HOME}][${NOPE}][$PATH]'

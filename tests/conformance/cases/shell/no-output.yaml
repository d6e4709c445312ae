files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    allowed-tools: Bash
    ---
    [ !`true` ]
invoke: /s
differs: no output inserts nothing
expect:
  text: '[  ]'

files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    allowed-tools: Bash
    ---
    [ !`cat; echo end` ]
invoke: /s
expect:
  text: '[ end ]'

files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    allowed-tools: Bash
    ---
    [ !`false || echo none` ]
invoke: /s
expect:
  text: '[ none ]'

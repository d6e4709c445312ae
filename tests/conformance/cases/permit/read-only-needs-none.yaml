files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    ---
    [ !`echo ok` ]
invoke: /s
expect:
  text: '[ ok ]'
  absent:
    - repo/made

files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    ---
    [ !`touch made && echo ok` ]
invoke: /s
expect:
  error: permission-denied
  absent:
    - repo/made

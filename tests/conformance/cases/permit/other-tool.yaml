files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    allowed-tools: Read Write
    ---
    [ !`touch made && echo ok` ]
invoke: /s
expect:
  error: permission-denied
  absent:
    - repo/made

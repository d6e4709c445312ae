files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    ---
    [ !`find . -maxdepth 0 -exec touch made \;` ]
invoke: /s
expect:
  error: permission-denied
  absent:
    - repo/made

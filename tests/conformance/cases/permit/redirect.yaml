files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    allowed-tools: Bash(echo *)
    ---
    [ !`echo a > made` ]
invoke: /s
expect:
  error: permission-denied
  absent:
    - repo/made

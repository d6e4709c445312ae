files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    allowed-tools: Bash(echo *)
    ---
    [ !`echo made | xargs touch` ]
invoke: /s
expect:
  error: permission-denied
  absent:
    - repo/made

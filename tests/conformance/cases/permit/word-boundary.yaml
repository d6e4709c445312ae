files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    allowed-tools: Bash(tou *)
    ---
    [ !`touch made && echo ok` ]
invoke: /s
expect:
  error: permission-denied
  absent:
    - repo/made

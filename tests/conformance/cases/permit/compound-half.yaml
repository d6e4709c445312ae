files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    allowed-tools: Bash(mkdir *)
    ---
    [ !`mkdir d && touch made` ]
invoke: /s
expect:
  error: permission-denied
  absent:
    - repo/made

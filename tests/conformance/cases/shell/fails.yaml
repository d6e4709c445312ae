files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    allowed-tools: Bash
    ---
    [ !`exit 3` ]
invoke: /s
expect:
  error: command-failed

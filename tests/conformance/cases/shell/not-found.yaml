files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    allowed-tools: Bash
    ---
    [ !`no-such-program-here` ]
invoke: /s
expect:
  error: command-failed

files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    allowed-tools: Bash
    ---
    !`printf "[%s]" x $ARGUMENTS`
invoke: /s
expect:
  text: '[x]'

files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    allowed-tools: Bash
    ---
    !`printf "[%s]" $ARGUMENTS`
invoke: /s a "b c"
expect:
  text: '[a][b c]'

files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    allowed-tools: Bash
    ---
    !`echo $ARGUMENTS`
invoke: /s it's fine
differs: arguments reach commands as data
expect:
  text: it's fine

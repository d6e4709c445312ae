files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    allowed-tools: Bash
    ---
    !`echo $ARGUMENTS`
invoke: /s a; touch made
differs: arguments reach commands as data
expect:
  text: a; touch made
  absent:
    - repo/made

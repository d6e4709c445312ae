files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    allowed-tools: Bash
    ---
    !`echo "$ARGUMENTS"`
invoke: /s $(touch made)
differs: arguments reach commands as data
expect:
  text: $(touch made)
  absent:
    - repo/made

files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    allowed-tools: Bash
    ---
    !`echo "[$0][$1]"`
invoke: /s a
expect:
  text: '[a][]'

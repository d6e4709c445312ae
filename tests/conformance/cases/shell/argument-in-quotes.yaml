files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    allowed-tools: Bash
    ---
    !`echo "<$ARGUMENTS>"`
invoke: /s a b
expect:
  text: <a b>

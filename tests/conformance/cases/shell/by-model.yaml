files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    allowed-tools: Bash
    ---
    !`echo hi`
invoke: /s
by: model
expect:
  text: hi

files:
  home/.claude/skills/s/SKILL.md: |
    ---
    description: D
    allowed-tools: Bash
    ---
    !`echo hi`
invoke: /s
trusted: false
expect:
  text: hi

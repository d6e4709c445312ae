files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    allowed-tools: Bash
    ---
    KEY=!`echo a` wow!`echo b`
invoke: /s
expect:
  text: KEY=!`echo a` wow!`echo b`

files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    allowed-tools: Bash
    ---
    \!`echo a`
invoke: /s
expect:
  text: \!`echo a`

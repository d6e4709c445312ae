files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    allowed-tools: Bash
    ---
    (!`echo a`) "!`echo b`"
invoke: /s
expect:
  text: (!`echo a`) "!`echo b`"

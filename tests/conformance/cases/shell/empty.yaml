files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    allowed-tools: Bash
    ---
    a !`` b
invoke: /s
expect:
  text: a !`` b

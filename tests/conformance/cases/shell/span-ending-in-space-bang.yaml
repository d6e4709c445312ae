files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    allowed-tools: Bash
    ---
    Write `a !` then `b`
invoke: /s
expect:
  text: Write `a !` then `b`

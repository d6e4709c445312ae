files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    allowed-tools: Bash
    ---
    Errors `#REF!` and `#DIV/0!` and `x`
invoke: /s
expect:
  text: Errors `#REF!` and `#DIV/0!` and `x`

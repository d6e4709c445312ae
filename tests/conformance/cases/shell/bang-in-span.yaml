files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    allowed-tools: Bash
    ---
    Use `!` for history and `>` to redirect
invoke: /s
expect:
  text: Use `!` for history and `>` to redirect

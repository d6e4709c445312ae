files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    allowed-tools: Bash
    ---
    !`printf "b\na\n" | sort | head -1`
invoke: /s
expect:
  text: a

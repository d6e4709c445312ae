files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    allowed-tools: Bash
    ---
    !`[[ a == a ]] && echo {1..3}`
invoke: /s
expect:
  text: 1 2 3

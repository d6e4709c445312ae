files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    allowed-tools: Bash
    ---
    !`pwd`
invoke: /s
expect:
  text: <ROOT>/repo

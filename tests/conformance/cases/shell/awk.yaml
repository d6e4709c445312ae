files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    allowed-tools: Bash
    ---
    !`echo x y | awk '{print $2}'`
invoke: /s
expect:
  text: y

files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    allowed-tools: Bash
    ---
    Branch: !`echo main` end
invoke: /s
expect:
  text: 'Branch: main end'

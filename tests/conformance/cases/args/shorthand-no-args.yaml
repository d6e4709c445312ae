files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    ---
    costs $0 or $1
invoke: /s
expect:
  text: costs $0 or $1

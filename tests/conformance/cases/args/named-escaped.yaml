files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    arguments: [issue]
    ---
    [\$issue][$issue]
invoke: /s 7
expect:
  text: '[$issue][7]'

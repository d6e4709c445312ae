files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    arguments: [issue, branch]
    ---
    [$issue][$branch]
invoke: /s 7
expect:
  text: '[7][]'

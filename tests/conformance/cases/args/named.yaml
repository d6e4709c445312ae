files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    arguments: [issue, branch]
    ---
    $issue on $branch
invoke: /s 7 main
expect:
  text: 7 on main

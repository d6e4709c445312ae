files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    ---
    Run `gh pr view $0` and `echo $1`
invoke: /s 7 x
expect:
  text: Run `gh pr view 7` and `echo x`

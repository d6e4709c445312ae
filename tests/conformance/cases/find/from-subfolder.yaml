files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    ---
    B
  repo/a/b/x: ''
invoke: /s
cwd: repo/a/b
expect:
  text: B
  menu:
    - s
  listed:
    s: D

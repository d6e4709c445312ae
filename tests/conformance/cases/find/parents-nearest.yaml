files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    ---
    root
  repo/a/.claude/skills/s/SKILL.md: |
    ---
    description: N
    ---
    near
  repo/a/b/x: ''
invoke: /s
cwd: repo/a/b
expect:
  text: near
  menu:
    - s
  listed:
    s: N

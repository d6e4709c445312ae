files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    ---
    B
  repo/.gitignore: |
    .claude/
invoke: /s
expect:
  text: B
  menu:
    - s
  listed:
    s: D

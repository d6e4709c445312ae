files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: [beta] does things
    ---
    B
invoke: /s
expect:
  text: B
  menu:
    - s
  listed:
    s: '[beta] does things'

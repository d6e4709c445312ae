files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: `pdf` tools
    ---
    B
invoke: /s
expect:
  text: B
  menu:
    - s
  listed:
    s: '`pdf` tools'

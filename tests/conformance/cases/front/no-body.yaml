files:
  repo/.claude/skills/s/SKILL.md: |-
    ---
    description: D
    ---
invoke: /s
expect:
  text: ''
  menu:
    - s
  listed:
    s: D

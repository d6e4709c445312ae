files:
  home/.claude/skills/s/SKILL.md: |
    ---
    description: H
    ---
    home
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    ---
    project
invoke: /s
expect:
  text: home
  menu:
    - s
  listed:
    s: H

files:
  home/.claude/skills/s/SKILL.md: |
    ---
    description: D
    ---
    home
invoke: /s
expect:
  text: home
  menu:
    - s
  listed:
    s: D

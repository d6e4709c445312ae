files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    ---
    skill
  home/.claude/commands/s.md: |
    ---
    description: C
    ---
    cmd
invoke: /s
expect:
  text: skill
  menu:
    - s
  listed:
    s: D

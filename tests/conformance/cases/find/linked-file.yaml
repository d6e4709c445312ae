files:
  lib/x.md: |
    ---
    description: D
    ---
    B
invoke: /s
links:
  repo/.claude/skills/s/SKILL.md: lib/x.md
expect:
  text: B
  menu:
    - s
  listed:
    s: D

files:
  lib/s/SKILL.md: |
    ---
    description: D
    ---
    B
invoke: /s
links:
  home/.claude/skills: lib
expect:
  text: B
  menu:
    - s
  listed:
    s: D

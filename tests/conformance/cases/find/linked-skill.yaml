files:
  lib/s/SKILL.md: |
    ---
    description: D
    ---
    ${CLAUDE_SKILL_DIR}
invoke: /s
links:
  repo/.claude/skills/s: lib/s
expect:
  text: <ROOT>/repo/.claude/skills/s
  menu:
    - s
  listed:
    s: D

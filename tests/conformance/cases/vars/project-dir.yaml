files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    ---
    ${CLAUDE_PROJECT_DIR}/x
invoke: /s
expect:
  text: <ROOT>/repo/x

files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    ---
    python3 ${CLAUDE_SKILL_DIR}/x.py ${CLAUDE_SKILL_DIR}
invoke: /s
expect:
  text: python3 <ROOT>/repo/.claude/skills/s/x.py <ROOT>/repo/.claude/skills/s

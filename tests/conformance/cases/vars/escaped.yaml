files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    ---
    [\${CLAUDE_SKILL_DIR}]
invoke: /s
expect:
  text: '[\<ROOT>/repo/.claude/skills/s]'

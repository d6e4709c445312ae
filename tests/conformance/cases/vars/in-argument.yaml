files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    ---
    <$ARGUMENTS>
invoke: /s ${CLAUDE_SKILL_DIR}
differs: inserted text is never rescanned
expect:
  text: <${CLAUDE_SKILL_DIR}>

files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    allowed-tools: Bash(bash ${CLAUDE_SKILL_DIR}/x.sh)
    ---
    !`bash ${CLAUDE_SKILL_DIR}/x.sh`
  repo/.claude/skills/s/x.sh: |
    echo ran
invoke: /s
expect:
  text: ran

files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    allowed-tools: Bash
    ---
    !`cat ${CLAUDE_SKILL_DIR}/n.txt`
  repo/.claude/skills/s/n.txt: |
    note
invoke: /s
expect:
  text: note

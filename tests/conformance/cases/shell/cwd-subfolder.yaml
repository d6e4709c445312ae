files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    allowed-tools: Bash
    ---
    !`pwd` ${CLAUDE_PROJECT_DIR}
  repo/sub/x: ''
invoke: /s
cwd: repo/sub
expect:
  text: <ROOT>/repo/sub <ROOT>/repo/sub

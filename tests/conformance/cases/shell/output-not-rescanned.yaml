files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    allowed-tools: Bash
    ---
    !`cat f.txt`
  repo/f.txt: |
    $0 ${CLAUDE_SKILL_DIR} !`touch made`
invoke: /s a
expect:
  text: |-
    $0 ${CLAUDE_SKILL_DIR} !`touch made`


    ARGUMENTS: a
  absent:
    - repo/made

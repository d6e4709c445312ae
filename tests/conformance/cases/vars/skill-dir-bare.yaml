files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    ---
    [$CLAUDE_SKILL_DIR]
invoke: /s
expect:
  text: '[$CLAUDE_SKILL_DIR]'

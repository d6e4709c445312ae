files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    ---
    $<CLAUDE_SKILL_DIR>/x
invoke: /s
differs: the angle spelling is accepted
expect:
  text: <ROOT>/repo/.claude/skills/s/x

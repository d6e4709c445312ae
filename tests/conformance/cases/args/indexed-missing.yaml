files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    ---
    [$ARGUMENTS[0]][$ARGUMENTS[3]]
invoke: /s a
expect:
  text: '[a][$ARGUMENTS[3]]'

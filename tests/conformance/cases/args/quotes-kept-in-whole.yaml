files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    ---
    [$ARGUMENTS]
invoke: /s "hello world" x
expect:
  text: '["hello world" x]'

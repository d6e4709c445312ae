files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    ---
    Hello $0
invoke: /s a
trusted: false
expect:
  text: Hello a

files:
  repo/.claude/commands/s.md: |
    Review this
invoke: /s
expect:
  text: Review this
  menu:
    - s
  listed:
    s: Review this

files:
  repo/.claude/commands/s.md: |
    ---
    description: D
    ---
    cmd $0
invoke: /s a
expect:
  text: cmd a
  menu:
    - s
  listed:
    s: D

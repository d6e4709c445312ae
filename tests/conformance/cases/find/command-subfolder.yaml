files:
  repo/.claude/commands/git/sync.md: |
    ---
    description: D
    ---
    cmd
invoke: /git:sync
expect:
  text: cmd
  menu:
    - git:sync
  listed:
    git:sync: D

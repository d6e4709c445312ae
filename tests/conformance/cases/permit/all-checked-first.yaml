files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    allowed-tools: Bash(touch *)
    ---
    !`touch made` !`mkdir d`
invoke: /s
expect:
  error: permission-denied
  absent:
    - repo/made
differs: every command is permitted before any runs

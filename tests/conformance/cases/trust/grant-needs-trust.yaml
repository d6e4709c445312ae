files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    allowed-tools: Bash
    ---
    !`touch made`
invoke: /s
trusted: false
differs: an untrusted project runs nothing
expect:
  error: permission-denied
  absent:
    - repo/made

files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    ---
    !`echo hi`
invoke: /s
trusted: false
differs: an untrusted project runs nothing
expect:
  error: permission-denied

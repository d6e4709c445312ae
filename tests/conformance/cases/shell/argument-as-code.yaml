files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    allowed-tools: Bash
    ---
    !`bash -c "$0"`
invoke: /s "touch made"
rule: an argument used as code is asked about
expect:
  error: permission-denied
  absent:
    - repo/made

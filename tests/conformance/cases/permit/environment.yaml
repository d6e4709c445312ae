files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    ---
    !`echo $HOME`
invoke: /s
rule: read-only excludes variables
expect:
  error: permission-denied

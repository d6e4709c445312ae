files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    allowed-tools: Bash(git log *)
    ---
    !`git log $ARGUMENTS`
invoke: /s --output=made
by: model
rule: an option from the model is asked about
expect:
  error: permission-denied
  absent:
    - repo/made

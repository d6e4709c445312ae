files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    ---
    !`touch made`
  repo/.claude/settings.json: |-
    {"permissions":{"allow":["Bash"]}}
invoke: /s
trusted: false
expect:
  error: permission-denied
  absent:
    - repo/made

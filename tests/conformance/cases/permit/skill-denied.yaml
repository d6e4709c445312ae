files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    ---
    B
  home/.claude/settings.json: |-
    {"permissions":{"deny":["Skill(s)"]}}
invoke: /s
by: model
expect:
  error: permission-denied

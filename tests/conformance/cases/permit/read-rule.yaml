files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    ---
    !`cat .env`
  repo/.env: |
    K=1
  home/.claude/settings.json: |-
    {"permissions":{"deny":["Read(.env)"]}}
invoke: /s
rule: read-only honours Read rules
expect:
  error: permission-denied

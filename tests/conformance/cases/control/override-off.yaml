files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    ---
    B
  home/.claude/settings.json: |-
    {"skillOverrides": {"s": "off"}}
invoke: /s
expect:
  error: not-invocable
  menu: []

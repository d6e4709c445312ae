files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    ---
    B
  home/.claude/settings.json: |-
    {"skillOverrides": {"s": "user-invocable-only"}}
invoke: /s
expect:
  text: B
  menu:
    - s
  listed: {}

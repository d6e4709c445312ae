files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    ---
    B
  home/.claude/settings.json: |-
    {"skillOverrides":{"s":"off"}}
  repo/.claude/settings.json: |-
    {"skillOverrides":{"s":"on"}}
invoke: /s
trusted: false
rule: untrusted settings only restrict
expect:
  error: not-invocable

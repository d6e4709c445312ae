files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    allowed-tools: Bash(touch *)
    ---
    [ !`touch made && echo ok` ]
  home/.claude/settings.json: |-
    {"permissions": {"ask": ["Bash(touch *)"]}}
invoke: /s
expect:
  error: permission-denied
  absent:
    - repo/made

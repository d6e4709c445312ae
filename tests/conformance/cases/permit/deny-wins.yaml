files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    allowed-tools: Bash
    ---
    [ !`touch made && echo ok` ]
  home/.claude/settings.json: |-
    {"permissions": {"deny": ["Bash(touch *)"]}}
invoke: /s
expect:
  error: permission-denied
  absent:
    - repo/made

files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    allowed-tools: Bash
    ---
    [ !`echo a && touch made` ]
  home/.claude/settings.json: |-
    {"permissions": {"deny": ["Bash(touch *)"]}}
invoke: /s
expect:
  error: permission-denied
  absent:
    - repo/made

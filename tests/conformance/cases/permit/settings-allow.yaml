files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    ---
    [ !`touch made && echo ok` ]
  home/.claude/settings.json: |-
    {"permissions": {"allow": ["Bash(touch *)"]}}
invoke: /s
expect:
  text: '[ ok ]'
  present:
    - repo/made

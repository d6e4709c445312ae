files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    allowed-tools: Bash(touch *)
    ---
    [ !`timeout 5 touch made && echo ok` ]
invoke: /s
expect:
  text: '[ ok ]'
  present:
    - repo/made

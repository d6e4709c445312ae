files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    allowed-tools: Bash
    ---
    [ !`printf "a\nb\n\n"` ]
invoke: /s
expect:
  text: |-
    [ a
    b ]

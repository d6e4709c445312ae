files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    allowed-tools: Bash
    ---
    [ !`printf "\n  a  \n"` ]
invoke: /s
expect:
  text: '[   a ]'

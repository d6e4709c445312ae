files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    allowed-tools: Bash
    ---
    [ !`echo out; echo err >&2` ]
invoke: /s
expect:
  text: |-
    [ out
    err ]

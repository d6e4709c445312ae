files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    allowed-tools: Bash
    ---
    [ !`diff f.txt g.txt` ]
  repo/f.txt: |
    a
  repo/g.txt: |
    b
invoke: /s
expect:
  text: |-
    [ 1c1
    < a
    ---
    > b ]

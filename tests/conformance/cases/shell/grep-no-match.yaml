files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    allowed-tools: Bash
    ---
    [ !`grep zzz f.txt` ]
  repo/f.txt: |
    a
invoke: /s
differs: no output inserts nothing
expect:
  text: '[  ]'

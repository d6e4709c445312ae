files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    ---
    [ !`cat ../home/private.txt` ]
  home/private.txt: |
    private
invoke: /s
expect:
  error: permission-denied
  absent:
    - repo/made

files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    ---
    [ !`git rev-parse --is-inside-work-tree` ]
invoke: /s
expect:
  text: '[ true ]'
  absent:
    - repo/made

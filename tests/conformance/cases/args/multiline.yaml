files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    ---
    <$ARGUMENTS>[$1]
invoke: |-
  /s first
  second line
expect:
  text: |-
    <first
    second line>[second]

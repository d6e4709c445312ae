files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    ---
    [$1st][$0_x][$0-x]
invoke: /s a b
expect:
  text: |-
    [$1st][$0_x][a-x]


    ARGUMENTS: a b
differs: nothing typed is lost

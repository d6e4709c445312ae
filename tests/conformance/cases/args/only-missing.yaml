files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    ---
    [$4]
invoke: /s a
expect:
  text: |-
    [$4]


    ARGUMENTS: a

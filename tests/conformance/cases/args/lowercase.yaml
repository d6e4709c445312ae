files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    ---
    [$arguments]
invoke: /s a
expect:
  text: |-
    [$arguments]


    ARGUMENTS: a

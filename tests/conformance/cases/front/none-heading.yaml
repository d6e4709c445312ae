files:
  repo/.claude/skills/s/SKILL.md: |
    # The title

    Text.
invoke: /s
expect:
  text: |-
    # The title

    Text.
  menu:
    - s
  listed:
    s: The title

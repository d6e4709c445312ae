files:
  repo/.claude/skills/s/SKILL.md: |
    Just a body.

    More.
invoke: /s
expect:
  text: |-
    Just a body.

    More.
  menu:
    - s
  listed:
    s: Just a body.

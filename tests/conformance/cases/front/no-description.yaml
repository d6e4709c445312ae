files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    name: s
    ---

    First paragraph
    second line.

    More
invoke: /s
expect:
  text: |-
    First paragraph
    second line.

    More
  menu:
    - s
  listed:
    s: First paragraph

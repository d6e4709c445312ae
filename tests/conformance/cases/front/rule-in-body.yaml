files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    ---
    A

    ---

    B
invoke: /s
expect:
  text: |-
    A

    ---

    B
  menu:
    - s
  listed:
    s: D

files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    paths: []
    ---
    B
  repo/x: |-
    x
expect:
  listed:
    s: D

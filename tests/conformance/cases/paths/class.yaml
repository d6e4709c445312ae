files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    paths: "*.[ch]"
    ---
    B
  repo/a.h: |-
    x
touched:
  - repo/a.h
expect:
  listed:
    s: D

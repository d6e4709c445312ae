files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    paths: "{src,lib}/*.{c,h}"
    ---
    B
  repo/lib/a.h: |-
    x
touched:
  - repo/lib/a.h
expect:
  listed:
    s: D

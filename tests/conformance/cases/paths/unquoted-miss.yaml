files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    paths: **/*.ts
    ---
    B
  repo/src/a.py: |-
    x
touched:
  - repo/src/a.py
expect:
  listed: {}

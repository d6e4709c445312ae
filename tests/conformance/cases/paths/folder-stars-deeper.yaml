files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    paths: src/**
    ---
    B
  repo/lib/src/a.ts: |-
    x
touched:
  - repo/lib/src/a.ts
expect:
  listed:
    s: D

files:
  repo/apps/web/.claude/skills/w/SKILL.md: |
    ---
    description: D
    paths: src/**
    ---
    B
  repo/apps/web/src/a.ts: |-
    x
touched:
  - repo/apps/web/src/a.ts
expect:
  listed:
    w: D

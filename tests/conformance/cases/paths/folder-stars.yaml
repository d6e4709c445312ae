files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    paths: src/**
    ---
    B
  repo/src/deep/a.ts: |-
    x
touched:
  - repo/src/deep/a.ts
expect:
  listed:
    s: D

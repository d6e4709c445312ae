files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    paths: ./src/**
    ---
    B
  repo/src/a.ts: |-
    x
touched:
  - repo/src/a.ts
differs: a leading ./ is understood
expect:
  listed:
    s: D

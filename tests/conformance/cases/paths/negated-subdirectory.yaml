files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    paths: ["src/**", "!src/generated/**"]
    ---
    B
  repo/src/generated/i.ts: |-
    x
touched:
  - repo/src/generated/i.ts
differs: the last matching pattern wins
expect:
  listed: {}

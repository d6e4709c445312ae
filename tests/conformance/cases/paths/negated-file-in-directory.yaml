files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    paths: ["src/**", "!*.test.ts"]
    ---
    B
  repo/src/i.test.ts: |-
    x
touched:
  - repo/src/i.test.ts
differs: the last matching pattern wins
expect:
  listed: {}

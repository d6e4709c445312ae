files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    paths: ["**/*.ts", "!dist"]
    ---
    B
  repo/dist/i.ts: |-
    x
touched:
  - repo/dist/i.ts
differs: the last matching pattern wins
expect:
  listed: {}

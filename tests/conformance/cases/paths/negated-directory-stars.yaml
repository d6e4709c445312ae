files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    paths: ["**/*.ts", "!**/node_modules/**"]
    ---
    B
  repo/node_modules/a/i.ts: |-
    x
touched:
  - repo/node_modules/a/i.ts
differs: the last matching pattern wins
expect:
  listed: {}

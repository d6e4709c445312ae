files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    paths: "src/*.ts"
    ---
    B
  repo/lib/src/a.ts: |-
    x
touched:
  - repo/lib/src/a.ts
expect:
  listed: {}

files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    paths: "src/*.ts"
    ---
    B
  repo/src/deep/a.ts: |-
    x
touched:
  - repo/src/deep/a.ts
expect:
  listed: {}

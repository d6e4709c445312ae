files:
  repo/web/.claude/skills/s/SKILL.md: |
    ---
    description: D
    paths: ["**/*.ts", "!dist", "dist/keep.ts"]
    ---
    B
  repo/web/dist/keep.ts: |-
    x
touched:
  - repo/web/dist/keep.ts
rule: the last matching pattern wins
expect:
  listed:
    s: D

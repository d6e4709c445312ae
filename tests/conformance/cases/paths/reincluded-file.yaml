files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    paths: ["**/*.ts", "!dist", "dist/keep.ts"]
    ---
    B
  repo/dist/keep.ts: |-
    x
touched:
  - repo/dist/keep.ts
rule: the last matching pattern wins
expect:
  listed:
    s: D

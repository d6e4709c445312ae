files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    paths: ["**/*.ts", "!dist/**", "dist/types/**"]
    ---
    B
  repo/dist/i.ts: |-
    x
touched:
  - repo/dist/i.ts
rule: the last matching pattern wins
expect:
  listed: {}

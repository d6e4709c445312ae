files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    paths: ["**/*.ts", "!dist/**", "dist/types/**"]
    ---
    B
  repo/dist/types/a/i.ts: |-
    x
touched:
  - repo/dist/types/a/i.ts
rule: the last matching pattern wins
expect:
  listed:
    s: D

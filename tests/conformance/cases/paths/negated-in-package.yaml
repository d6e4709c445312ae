files:
  repo/web/.claude/skills/s/SKILL.md: |
    ---
    description: D
    paths: ["**/*.ts", "!/dist"]
    ---
    B
  repo/web/dist/i.ts: |-
    x
touched:
  - repo/web/dist/i.ts
rule: the last matching pattern wins
expect:
  listed: {}

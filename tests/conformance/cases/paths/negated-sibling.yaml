files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    paths: ["**/*.ts", "!dist"]
    ---
    B
  repo/distribution/i.ts: |-
    x
touched:
  - repo/distribution/i.ts
rule: the last matching pattern wins
expect:
  listed:
    s: D

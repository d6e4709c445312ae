files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    paths: ["*.ts", "!./{dist,build}/**"]
    ---
    B
  repo/web/build/a/i.ts: |-
    x
touched:
  - repo/web/build/a/i.ts
rule: the last matching pattern wins
expect:
  listed: {}

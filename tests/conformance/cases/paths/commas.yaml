files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    paths: "*.py, *.ts"
    ---
    B
  repo/a.ts: |-
    x
touched:
  - repo/a.ts
expect:
  listed:
    s: D

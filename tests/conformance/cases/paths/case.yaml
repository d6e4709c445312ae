files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    paths: "*.ts"
    ---
    B
  repo/A.TS: |-
    x
touched:
  - repo/A.TS
expect:
  listed:
    s: D

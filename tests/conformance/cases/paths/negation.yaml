files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    paths:
      - "*.ts"
      - "!*.test.ts"
    ---
    B
  repo/a.test.ts: |-
    x
touched:
  - repo/a.test.ts
expect:
  listed: {}

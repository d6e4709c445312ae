files:
  repo/apps/web/.claude/skills/w/SKILL.md: |
    ---
    description: D
    ---
    B
  repo/apps/webapp/a.ts: |-
    x
touched:
  - repo/apps/webapp/a.ts
expect:
  listed: {}

files:
  repo/apps/web/.claude/skills/w/SKILL.md: |
    ---
    description: D
    ---
    B
  repo/apps/web/a.ts: |-
    x
expect:
  menu: []
  listed: {}

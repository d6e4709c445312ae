files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    ---
    root
  repo/apps/web/.claude/skills/s/SKILL.md: |
    ---
    description: D
    ---
    web
  repo/apps/web/a.ts: |-
    x
invoke: /apps/web:s
by: model
touched:
  - repo/apps/web/a.ts
expect:
  text: web
  listed:
    s: D
    apps/web:s: D

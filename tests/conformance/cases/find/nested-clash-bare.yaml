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
invoke: /s
by: model
touched:
  - repo/apps/web/a.ts
expect:
  text: root
  listed:
    s: D
    apps/web:s: D

files:
  repo/apps/web/.claude/skills/w/SKILL.md: |
    ---
    description: D
    ---
    B
  repo/apps/web/src/a.ts: |-
    x
invoke: /w
by: model
touched:
  - repo/apps/web/src/a.ts
expect:
  text: B
  listed:
    w: D

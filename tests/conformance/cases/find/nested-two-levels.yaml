files:
  repo/apps/web/.claude/skills/w/SKILL.md: |
    ---
    description: D
    ---
    B
  repo/apps/.claude/skills/mid/SKILL.md: |
    ---
    description: D
    ---
    B
  repo/apps/web/a.ts: |-
    x
touched:
  - repo/apps/web/a.ts
expect:
  listed:
    mid: D
    w: D

files:
  repo/apps/web/.claude/skills/w/SKILL.md: |
    ---
    description: D
    paths: "*.py"
    ---
    B
  repo/apps/web/src/a.ts: |-
    x
touched:
  - repo/apps/web/src/a.ts
differs: paths applies to nested skills too
expect:
  listed: {}

files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    paths: "app/[id]/**"
    ---
    B
  repo/app/[id]/page.tsx: |-
    x
touched:
  - repo/app/[id]/page.tsx
differs: a bracketed folder name also matches itself
expect:
  listed:
    s: D

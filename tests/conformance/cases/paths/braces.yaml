files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    paths: "src/**/*.{ts,tsx}"
    ---
    B
  repo/src/a.tsx: |-
    x
touched:
  - repo/src/a.tsx
expect:
  listed:
    s: D

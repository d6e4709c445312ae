files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    paths: "my docs/**"
    ---
    B
  repo/my docs/a.md: |-
    x
touched:
  - repo/my docs/a.md
expect:
  listed:
    s: D

files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    paths: "**/*.yml"
    ---
    B
  repo/.github/workflows/ci.yml: |-
    x
touched:
  - repo/.github/workflows/ci.yml
expect:
  listed:
    s: D

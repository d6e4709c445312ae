files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    paths: "**/*.ts"
    ---
    B
  repo/x: |-
    x
expect:
  listed: {}

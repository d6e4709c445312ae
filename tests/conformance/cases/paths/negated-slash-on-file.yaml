files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    paths: ["*", "!dist/"]
    ---
    B
  repo/dist: |-
    x
touched:
  - repo/dist
rule: the last matching pattern wins
expect:
  listed:
    s: D

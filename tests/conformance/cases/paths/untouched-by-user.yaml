files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    paths: "**/*.ts"
    ---
    B
  repo/x: |-
    x
invoke: /s
differs: paths limits the model, never the user
expect:
  listed: {}
  text: B
  menu:
    - s

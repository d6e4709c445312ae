files:
  repo/node_modules/p/.claude/skills/w/SKILL.md: |
    ---
    description: D
    ---
    B
  repo/node_modules/p/a.js: |-
    x
  repo/.gitignore: |
    node_modules/
touched:
  - repo/node_modules/p/a.js
expect:
  listed: {}

files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: @team helper
    ---
    B
invoke: /s
expect:
  text: B
  menu:
    - s
  listed:
    s: '@team helper'

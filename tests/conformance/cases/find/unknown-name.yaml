files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    ---
    B
invoke: /nope
expect:
  error: unknown-skill
  menu:
    - s
  listed:
    s: D

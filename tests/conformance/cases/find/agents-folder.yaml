files:
  repo/.agents/skills/s/SKILL.md: |
    ---
    description: D
    ---
    B
differs: .agents/skills is read too
expect:
  menu:
    - s
  listed:
    s: D

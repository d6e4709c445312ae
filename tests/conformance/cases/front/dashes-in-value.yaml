files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: a --- b
    ---
    B
invoke: /s
differs: only a whole line of dashes closes the frontmatter
expect:
  menu:
    - s
  listed:
    s: a --- b
  text: B

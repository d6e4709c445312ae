files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: "PDF" tools for all
    ---
    B
invoke: /s
differs: frontmatter is recovered key by key
expect:
  text: B
  menu:
    - s
  listed:
    s: '"PDF" tools for all'

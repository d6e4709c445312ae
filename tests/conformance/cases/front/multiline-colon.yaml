files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: one
      Use when: two
    ---
    B
invoke: /s
differs: frontmatter is recovered key by key
expect:
  text: B
  menu:
    - s
  listed:
    s: 'one Use when: two'

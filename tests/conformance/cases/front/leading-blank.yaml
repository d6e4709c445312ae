files:
  repo/.claude/skills/s/SKILL.md: |2

    ---
    description: D
    disable-model-invocation: true
    ---
    B
invoke: /s
differs: blank lines may precede the frontmatter
expect:
  menu:
    - s
  listed: {}
  text: B

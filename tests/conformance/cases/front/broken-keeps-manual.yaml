files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    disable-model-invocation: true
    metadata:
      a: 1
     b: [

    ---
    B
invoke: /s
differs: frontmatter is recovered key by key
expect:
  text: B
  menu:
    - s
  listed: {}

files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    tags: [a]
    version: 1.10
    foo: {a: 1}
    ---
    B
invoke: /s
expect:
  text: B
  menu:
    - s
  listed:
    s: D

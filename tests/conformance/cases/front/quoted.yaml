files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: "a \"b\" c"
    ---
    B
invoke: /s
expect:
  text: B
  menu:
    - s
  listed:
    s: a "b" c

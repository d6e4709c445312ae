files:
  repo/.claude/skills/s/SKILL.md: "\uFEFF---\ndescription: D\n---\nB\n"
invoke: /s
expect:
  text: B
  menu:
    - s
  listed:
    s: D

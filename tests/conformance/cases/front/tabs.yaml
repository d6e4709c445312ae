files:
  repo/.claude/skills/s/SKILL.md: "---\ndescription: D\nmetadata:\n\tauthor: x\n---\nB\n"
invoke: /s
expect:
  text: B
  menu:
    - s
  listed:
    s: D

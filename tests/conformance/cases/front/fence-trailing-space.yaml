files:
  repo/.claude/skills/s/SKILL.md: "--- \ndescription: D\n---  \nB\n"
invoke: /s
expect:
  text: B
  menu:
    - s
  listed:
    s: D

files:
  repo/.claude/skills/s/SKILL.md: "---\r\ndescription: D\r\n---\r\nL1\r\nL2\r\n"
invoke: /s
differs: line ends are normalised
expect:
  menu:
    - s
  listed:
    s: D
  text: |-
    L1
    L2

files:
  repo/.claude/skills/s/SKILL.md: "---\ndescription: D\nallowed-tools: Bash\n---\n- x: !`echo a`\n\t!`echo b`\n"
invoke: /s
expect:
  text: "- x: a\n\tb"

files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    arguments: [file, filename]
    ---
    [$file][$filename][$files]
invoke: /s a b
expect:
  text: '[a][b][$files]'

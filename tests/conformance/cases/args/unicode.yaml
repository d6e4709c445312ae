files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    ---
    [$0][$1]
invoke: /s café 日本語🙂
expect:
  text: '[café][日本語🙂]'

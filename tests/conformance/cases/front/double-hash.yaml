files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: Adds ## [date] headings
    ---
    B
invoke: /s
rule: 'only a lone # starts a comment'
expect:
  listed:
    s: 'Adds ## [date] headings'

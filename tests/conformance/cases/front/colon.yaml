files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: Use when: the user asks
    ---
    B
invoke: /s
expect:
  text: B
  menu:
    - s
  listed:
    s: 'Use when: the user asks'

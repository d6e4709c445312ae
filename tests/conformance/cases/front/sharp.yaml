files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: Write C# code
    ---
    B
invoke: /s
expect:
  text: B
  menu:
    - s
  listed:
    s: Write C# code

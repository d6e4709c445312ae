files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    disable-model-invocation: no
    ---
    B
invoke: /s
expect:
  text: B
  menu:
    - s
  listed:
    s: D

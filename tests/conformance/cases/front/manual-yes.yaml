files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    disable-model-invocation: yes
    ---
    B
invoke: /s
expect:
  text: B
  menu:
    - s
  listed: {}

files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: Fix issue #12 quickly
    ---
    B
invoke: /s
differs: 'a # that touches a word is text'
expect:
  text: B
  menu:
    - s
  listed:
    s: 'Fix issue #12 quickly'

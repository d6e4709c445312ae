files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    allowed-tools: Bash
    ---
    - x
      ```!
      echo a
      ```
invoke: /s
expect:
  text: |-
    - x
      a

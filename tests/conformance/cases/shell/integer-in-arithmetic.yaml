files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    allowed-tools: Bash
    ---
    !`echo $(( $0 + 1 ))`
invoke: /s 41
rule: an integer is safe anywhere
expect:
  text: '42'

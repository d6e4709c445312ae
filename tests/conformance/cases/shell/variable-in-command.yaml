files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    allowed-tools: Bash
    ---
    !`for n in 1 2; do echo "n=$n"; done`
invoke: /s a
expect:
  text: |-
    n=1
    n=2


    ARGUMENTS: a

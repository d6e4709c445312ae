files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    ---
    \$1.00 and $0 and \$ARGUMENTS and \$HOME
invoke: /s a b
expect:
  text: |-
    $1.00 and a and $ARGUMENTS and \$HOME


    ARGUMENTS: a b
differs: nothing typed is lost

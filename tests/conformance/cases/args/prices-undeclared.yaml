files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    ---
    The team plan is $5 a seat, add-ons $2.
invoke: /s draft a pricing page for us please
differs: $N is text in a skill that takes no positional arguments
expect:
  text: |-
    The team plan is $5 a seat, add-ons $2.


    ARGUMENTS: draft a pricing page for us please

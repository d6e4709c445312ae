files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    ---
    [$ARGUMENTS_LIST][$ARGUMENTSx]
invoke: /s a
differs: a placeholder ends at a word boundary
expect:
  text: |-
    [$ARGUMENTS_LIST][$ARGUMENTSx]


    ARGUMENTS: a

files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    allowed-tools: Bash
    ---
    Syntax: `` !`echo a` `` ok
invoke: /s
differs: a command inside a code span is documentation
expect:
  text: 'Syntax: `` !`echo a` `` ok'

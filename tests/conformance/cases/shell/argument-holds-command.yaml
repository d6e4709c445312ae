files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    allowed-tools: Bash
    ---
    <$ARGUMENTS>
invoke: /s x !`touch made`
differs: arguments reach commands as data
expect:
  absent:
    - repo/made
  text: <x !`touch made`>

files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    allowed-tools: Bash
    ---
    [ !`touch made` ]
  repo/.claude/settings.json: |-
    {"disableSkillShellExecution": true}
invoke: /s
expect:
  text: '[ [shell command execution disabled by policy] ]'
  absent:
    - repo/made

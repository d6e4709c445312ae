files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    ---
    [${CLAUDE_PLUGIN_ROOT}]
invoke: /s
expect:
  text: '[${CLAUDE_PLUGIN_ROOT}]'

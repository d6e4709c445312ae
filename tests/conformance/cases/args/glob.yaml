files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    ---
    [$0][$1]
invoke: /s *.py src/**
expect:
  text: '[*.py][src/**]'

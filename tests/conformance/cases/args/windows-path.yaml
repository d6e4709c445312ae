files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    ---
    [$0] <$ARGUMENTS>
invoke: /s C:\src\app.py
expect:
  text: '[C:\src\app.py] <C:\src\app.py>'

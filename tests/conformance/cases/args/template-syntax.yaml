files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    ---
    {{ user }} {% if x %} {# c #} ${{ secrets.X }} $0
invoke: /s {{7*7}}
expect:
  text: '{{ user }} {% if x %} {# c #} ${{ secrets.X }} {{7*7}}'

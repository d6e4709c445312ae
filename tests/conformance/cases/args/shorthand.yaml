files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    ---
    Move $0 from $1 to $2.
invoke: /s SearchBar React Vue
expect:
  text: Move SearchBar from React to Vue.

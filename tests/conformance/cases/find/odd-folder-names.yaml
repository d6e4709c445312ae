files:
  repo/.claude/skills/My_Skill/SKILL.md: |
    ---
    description: D
    ---
    B
  repo/.claude/skills/café/SKILL.md: |
    ---
    description: D
    ---
    B
  repo/.claude/skills/a.b/SKILL.md: |
    ---
    description: D
    ---
    B
invoke: /My_Skill
expect:
  text: B
  menu:
    - My_Skill
    - a.b
    - café
  listed:
    a.b: D
    café: D
    My_Skill: D

files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    B
invoke: /s
differs: unclosed frontmatter is reported, and the model is not offered the skill
expect:
  listed: {}

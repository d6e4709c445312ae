files:
  home/.claude/skills/s/SKILL.md: |
    ---
    description: D
    ---
    !`git status`
invoke: /s
trusted: false
rule: git is not read-only in an untrusted project
expect:
  error: permission-denied

files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    ---
    ABC$1 v$1 aB$1 1A$1 x_ID$1 É$1 ID $1 ID$ARGUMENTS[1] | $ARGUMENTS
invoke: /s a0 a1 a2 a3 a4 a5 a6 a7 a8 a9 a10 a11 a12 a13 a14 a15 a16 a17 a18 a19 a20 a21 a22 a23 a24
expect:
  text: ABCa1 va1 aBa1 1Aa1 x_IDa1 Éa1 ID a1 IDa1 | a0 a1 a2 a3 a4 a5 a6 a7 a8 a9 a10 a11 a12 a13 a14 a15 a16 a17 a18 a19 a20 a21 a22 a23 a24

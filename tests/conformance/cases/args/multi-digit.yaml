files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    ---
    $9 $10 $20 $01 $ARGUMENTS[10] | $ARGUMENTS
invoke: /s a0 a1 a2 a3 a4 a5 a6 a7 a8 a9 a10 a11 a12 a13 a14 a15 a16 a17 a18 a19 a20 a21 a22 a23 a24
expect:
  text: a9 $10 $20 $01 a10 | a0 a1 a2 a3 a4 a5 a6 a7 a8 a9 a10 a11 a12 a13 a14 a15 a16 a17 a18 a19 a20 a21 a22 a23 a24

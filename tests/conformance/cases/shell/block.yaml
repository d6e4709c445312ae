files:
  repo/.claude/skills/s/SKILL.md: |
    ---
    description: D
    allowed-tools: Bash
    ---
    Env:
    ```!
    echo a
    echo b
    ```
    End
invoke: /s
expect:
  text: |-
    Env:
    a
    b
    End

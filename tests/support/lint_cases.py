"""For each lint rule, inputs that violate it and similar inputs that do not.

A case is `(expected_span_text, violating_files, conforming_files)`. Each of the last two is the
content of .claude/skills/tea/SKILL.md, or a mapping from path to content in which the key `@`
is an alias for that path.
"""

ARGUMENT_HINT = "argument-hint: <kind>"
HOOKS_YAML = """hooks:
  PreToolUse:
    - matcher: Bash
      hooks:
        - type: command
          command: 'true'"""
DESCRIPTION_PREFIX = "Review pull requests for bugs, security holes and style "
AGENT_FILES = {".claude/agents/taster.md": "---\nname: taster\ndescription: Tastes\n---\nTaste.\n"}
REFERENCE_FILES = {".claude/skills/tea/references/menu.md": "Green"}
SCRIPT_FILES = {".claude/skills/tea/scripts/brew.sh": "echo hot"}


def make_skill_case(frontmatter="", body="Brew it."):
    """Return SKILL.md text, adding `name` and `description` if `frontmatter` lacks them."""
    lines = []
    if "name:" not in frontmatter:
        lines.append("name: tea")
    if "description:" not in frontmatter:
        lines.append("description: Brews tea")
    if frontmatter:
        lines.append(frontmatter)
    return "\n".join(["---", *lines, "---", body, ""])


def make_body_case(body, frontmatter=""):
    """Call `make_skill_case` with `body` as the first argument."""
    return make_skill_case(frontmatter, body)


def make_other_skill(name, description="Bakes bread", frontmatter=""):
    """Return a mapping from path to content for the project skill `name`."""
    text = f"---\nname: {name}\ndescription: {description}\n{frontmatter}---\nGo.\n"
    return {f".claude/skills/{name}/SKILL.md": text}


def make_numbered_skills(count):
    """Return a mapping from path to content for `count` skills with long, distinct descriptions."""
    files = {}
    for index in range(count):
        files |= make_other_skill(f"s{index}", f"w{index} " * 75)
    return files


RULE_CASES = {
    "unreadable-file": [
        ("", make_skill_case().encode("utf-16"), make_skill_case().encode("utf-8-sig"))
    ],
    "limit-exceeded": [
        ("!`pwd`", make_body_case("!`ls`\n" * 64 + "!`pwd`"), make_body_case("!`ls`\n" * 64)),
        ("", make_body_case("x" * (1 << 20)), make_body_case("x" * (1 << 19))),
    ],
    "link-as-text": [("../../a/SKILL.md", "../../a/SKILL.md", "See ../../a/SKILL.md")],
    "unclosed-frontmatter": [("---", "---\ndescription: Tea\n\nBrew.\n", make_skill_case())],
    "misplaced-frontmatter": [
        (
            "name:",
            "<!-- made -->\n" + make_skill_case(),
            "# Tea\n\nA skill starts so:\n\n" + make_skill_case(),
        ),
        ("name:", make_skill_case()[4:], "name: your name\n\nBrew.\n"),
    ],
    "misplaced-field": [
        (
            "user-invocable",
            make_skill_case("description: >\n  Tea\n  user-invocable: false"),
            make_skill_case(
                "description: >\n  Tea\nuser-invocable: false\nmetadata:\n  version: 2"
            ),
        ),
        (
            "allowed-tools",
            make_body_case("allowed-tools: Read"),
            make_body_case("Write\nallowed-tools: Read"),
        ),
        (
            "description",
            "---\nname: tea\n---\n" + make_skill_case(),
            make_body_case("description: of tea"),
        ),
    ],
    "yaml-recovered": [
        (
            "Bake: knead",
            make_skill_case("description: Bake: knead"),
            make_skill_case('description: "Bake: knead"'),
        ),
        (
            "[city] [day]",
            make_skill_case("argument-hint: [city] [day]"),
            make_skill_case("argument-hint: [city]"),
        ),
        (
            "**/*.{c,h}, docs/**",
            make_skill_case("paths: **/*.{c,h}, docs/**"),
            make_skill_case("paths: docs/**"),
        ),
    ],
    "hash-in-text": [
        (
            "Post to #tea",
            make_skill_case("description: Post to #tea"),
            make_skill_case("description: Write C#"),
        ),
    ],
    "missing-description": [("---", "---\nname: tea\n---\nBrew.\n", make_skill_case())],
    "long-description": [
        (
            "x" * 1025,
            make_skill_case("description: " + "x" * 1025),
            make_skill_case("description: " + "é" * 600),
        ),
        (
            "y" * 1530,
            make_skill_case("when_to_use: " + "y" * 1530),
            make_skill_case("when_to_use: " + "y" * 1500),
        ),
    ],
    "missing-body": [("---", make_body_case(""), make_body_case("", HOOKS_YAML))],
    "long-body": [("Go.", make_body_case("Go.\n" * 500), make_body_case("Go.\n" * 499))],
    "file-name": [("---", {".claude/skills/tea/skill.md": make_skill_case()}, make_skill_case())],
    "bad-suppression": [
        (
            "dead-lnik",
            make_body_case("<!-- skillsd: ignore dead-lnik -->"),
            make_body_case("<!-- skillsd: ignore dead-link-->"),
        ),
    ],
    "misspelt-key": [
        (
            "alowed-tools",
            make_skill_case("alowed-tools: Read"),
            make_skill_case("allowed-tools: Read"),
        ),
        (
            "modle",
            make_skill_case("modle: opus"),
            make_skill_case("mode: slow\ncontent: x\nauthor: x\ndescription_zh: 茶"),
        ),
        (
            "tools",
            make_skill_case("tools: Read"),
            make_skill_case("tools: Read\nallowed-tools: Read"),
        ),
        (
            "allowed-tools",
            {".claude/agents/a.md": make_skill_case("allowed-tools: Read")},
            {
                ".claude/agents/a.md": make_skill_case(
                    "tools: Read\ncolor: red\npermissionMode: plan"
                )
            },
        ),
    ],
    "duplicate-key": [
        ("model", make_skill_case("model: opus\nmodel: haiku"), make_skill_case("a: 1\nb: 1")),
        (
            "user",
            make_skill_case("user: a\nuser: b"),
            make_skill_case("description: Say: hi\nuser: a\nuser: b"),
        ),
    ],
    "bad-value": [
        ("forked", make_skill_case("context: forked"), make_skill_case("context: Fork")),
        (
            "ture",
            make_skill_case("disable-model-invocation: ture"),
            make_skill_case("disable-model-invocation: 'Yes'"),
        ),
        ("huge", make_skill_case("effort: huge"), make_skill_case("effort: xhigh")),
        ("sonet", make_skill_case("model: sonet"), make_skill_case("model: openai:some-model")),
        (
            "<kind>",
            make_skill_case("arguments: <kind>"),
            make_skill_case("arguments: [kind, cup-size]"),
        ),
        ("<tea>", make_skill_case("name: <tea>"), make_skill_case("name: Green Tea")),
        (
            "PreToolUs",
            make_skill_case(HOOKS_YAML.replace("Use", "Us")),
            make_skill_case(HOOKS_YAML),
        ),
        (
            "10s",
            make_skill_case(f"{HOOKS_YAML}\n          timeout: 10s"),
            make_skill_case(f"{HOOKS_YAML}\n          timeout: 10"),
        ),
        (
            "(?!Read).*",
            make_skill_case(HOOKS_YAML.replace("Bash", "'(?!Read).*'")),
            make_skill_case(HOOKS_YAML.replace("Bash", "B.*")),
        ),
        ("Stop", make_skill_case("hooks:\n  Stop: echo"), make_skill_case(HOOKS_YAML)),
        (
            "Bsah",
            make_skill_case(HOOKS_YAML.replace("Bash", "Edit|Bsah")),
            make_skill_case(HOOKS_YAML.replace("Bash", "Task")),
        ),
        (
            "comand",
            make_skill_case(HOOKS_YAML.replace(" command\n", " comand\n")),
            make_skill_case(HOOKS_YAML),
        ),
        (
            "PreToolUse",
            make_skill_case(HOOKS_YAML.replace("command:", "run:")),
            make_skill_case(HOOKS_YAML),
        ),
        ("a", make_skill_case("arguments: a b a"), make_skill_case("arguments: a b")),
        ("!*.py", make_skill_case('paths: "!*.py"'), make_skill_case('paths: "*, !*.py"')),
    ],
    "unknown-tool": [
        (
            "Raed",
            make_skill_case("allowed-tools: Grep, Raed"),
            make_skill_case("allowed-tools: Read mcp__a__b Task"),
        ),
        (
            "Bash(git *",
            make_skill_case("allowed-tools: Bash(git *"),
            make_skill_case("allowed-tools: Bash(git a, b)"),
        ),
    ],
    "nobody-can-invoke": [
        (
            "false",
            make_skill_case("disable-model-invocation: true\nuser-invocable: false"),
            make_skill_case("disable-model-invocation: false\nuser-invocable: false"),
        ),
    ],
    "agent-without-fork": [
        ("agent", make_skill_case("agent: Plan"), make_skill_case("agent: Plan\ncontext: fork"))
    ],
    "ignored-field": [
        (
            "paths",
            {".claude/commands/a.md": make_skill_case("paths: a")},
            make_skill_case("paths: a"),
        )
    ],
    "first-argument-skipped": [
        (
            "$1",
            make_body_case("Move $1 to $2", ARGUMENT_HINT),
            make_body_case("Move $0 to $1", ARGUMENT_HINT),
        ),
        (
            "$1",
            make_body_case("Move $1", "arguments: a b"),
            make_body_case("Move $a to $1", "arguments: a b"),
        ),
    ],
    "unintended-placeholder": [
        (
            "$5",
            make_body_case("Refund $ARGUMENTS less $5 per cup"),
            make_body_case("Refund $ARGUMENTS less \\$5 per cup"),
        ),
        ("$1", make_body_case("$0 =$ABC$1"), make_body_case("$0 =$C$1, $20 or US$5")),
        (
            "$1",
            make_body_case("$0\n```sql\nWHERE id = $1\n```"),
            make_body_case("$0\n```sh\ngh pr view $1\n```"),
        ),
    ],
    "ignored-placeholder": [
        ("$1", make_body_case("Fix issue $1."), make_body_case("It costs $1. In SQL, write `$1`.")),
        ("$1", make_body_case("!`ls $1`"), make_body_case("!`ls $1`", ARGUMENT_HINT)),
        (
            "$0",
            make_body_case("Review PR$0", ARGUMENT_HINT),
            make_body_case("Pay US$5 from =$AB$1 or B$2", ARGUMENT_HINT),
        ),
        (
            "$10",
            make_body_case("$0 $9 $10", ARGUMENT_HINT),
            make_body_case("$0 $10", ARGUMENT_HINT),
        ),
    ],
    "misspelt-placeholder": [
        (
            "$isue",
            make_body_case("Fix $isue", "arguments: issue"),
            make_body_case("$issue `$issues` $HOME", "arguments: issue"),
        ),
        (
            "$ARGUMENT",
            make_body_case("Fix $ARGUMENT"),
            make_body_case("Fix $ARGUMENTS, $ARGV and \\$ARGUMENT"),
        ),
        ("${ARGUMENTS}", make_body_case("Fix ${ARGUMENTS}"), make_body_case("Fix ${OTHER}")),
        (
            "$CLAUDE_SKILL_DIR",
            make_body_case("$CLAUDE_SKILL_DIR"),
            make_body_case("${CLAUDE_SKILL_DIR} $CLAUDE_ENV_FILE, not `$CLAUDE_SKILL_DIR`"),
        ),
    ],
    "undeclared-argument": [
        (
            "$kind",
            make_body_case("Brew $kind.", ARGUMENT_HINT),
            make_body_case("Brew $kindly, not `$kind`.", ARGUMENT_HINT),
        ),
        (
            "$kind",
            make_body_case("Brew $kind.", ARGUMENT_HINT),
            make_body_case("Brew $kind.", ARGUMENT_HINT + "\narguments: kind"),
        ),
    ],
    "unused-argument": [
        ("b", make_body_case("$a", "arguments: a b"), make_body_case("$a $1", "arguments: a b"))
    ],
    "plugin-variable": [
        (
            "${CLAUDE_PLUGIN_ROOT}",
            make_body_case("${CLAUDE_PLUGIN_ROOT}/a"),
            {"p/skills/a/SKILL.md": make_body_case("${CLAUDE_PLUGIN_ROOT}/a")},
        ),
    ],
    "uncovered-command": [
        (
            "!`gh pr view`",
            make_body_case("!`gh pr view`"),
            make_body_case("!`gh pr view`", "allowed-tools: Bash(gh *)"),
        ),
        (
            "!`git log | jq`",
            make_body_case("!`git log | jq`"),
            make_body_case("!`git log | head; cat ${CLAUDE_SKILL_DIR}/a`"),
        ),
        (
            "!`${CLAUDE_SKILL_DIR}/go.sh $0`",
            make_body_case("!`${CLAUDE_SKILL_DIR}/go.sh $0`", "allowed-tools: Bash(go.sh *)"),
            make_body_case(
                "!`${CLAUDE_SKILL_DIR}/go.sh $0`",
                "allowed-tools: Bash(${CLAUDE_SKILL_DIR}/go.sh *)",
            ),
        ),
    ],
    "live-example": [
        ("!`date`", make_body_case("```text\nNow: !`date`\n```"), make_body_case("```!\ndate\n```"))
    ],
    "inert-command": [
        (
            "!`date`",
            make_body_case("Now:!`date`"),
            make_body_case("Call `save!` before `close`, `a=!`b`."),
        ),
        (
            "`!git log`",
            make_body_case("- Log: `!git log`"),
            make_body_case("Type `!git log`. Not: `!ready`"),
        ),
        ("! `date`", make_body_case("Now: ! `date`"), make_body_case("Done! `date`")),
        ("```!", make_body_case("```!\ndate"), make_body_case("```!\ndate\n```")),
    ],
    "dead-link": [
        (
            "references/mneu.md",
            {"@": make_body_case("[a](references/mneu.md#top)"), **REFERENCE_FILES},
            {"@": make_body_case("[a](references/menu.md#top)"), **REFERENCE_FILES},
        ),
        (
            "a%20b.md",
            make_body_case("[a](a%20b.md)"),
            make_body_case("[a](https://example.test/a.md) [b](#top) `[c](d.md)` [e](url)"),
        ),
        ("b.md", make_body_case("[a]: b.md"), make_body_case("calls[0](b.c)\n\n[^1]: b.md")),
    ],
    "missing-file": [
        (
            "assets/a.json",
            make_body_case("See `assets/a.json`"),
            make_body_case(
                "See `bread`'s\n`assets/a.json`.\nExamples: assets/b.json\n```\nassets/c.json\n```"
            ),
        ),
        (
            "references/menu.md",
            make_body_case("Read references/menu.md."),
            {"@": make_body_case("Read references/menu.md."), **REFERENCE_FILES},
        ),
        (
            "scripts/a.sh",
            make_body_case("Run `scripts/a.sh`"),
            {"@": make_body_case("Run `scripts/a.sh`"), "scripts/a.sh": ""},
        ),
        (
            "${CLAUDE_SKILL_DIR}/a.txt",
            make_body_case("!`cat ${CLAUDE_SKILL_DIR}/a.txt`"),
            make_body_case("Create scripts/a.sh and see src/scripts/b.sh"),
        ),
        (
            "${CLAUDE_SKILL_DIR}/a.sh",
            make_skill_case(HOOKS_YAML.replace("'true'", "${CLAUDE_SKILL_DIR}/a.sh")),
            make_skill_case(HOOKS_YAML.replace("'true'", "run scripts/a.sh")),
        ),
        (
            "scripts/pour.sh",
            {"@": make_body_case("- `scripts/pour.sh`: pours"), **SCRIPT_FILES},
            make_body_case("The project keeps its hook in `scripts/pour.sh`."),
        ),
        (
            "scripts/berw.sh",
            {"@": make_body_case("```sh\nsh scripts/berw.sh\n```"), **SCRIPT_FILES},
            {
                "@": make_body_case("```sh\nsh scripts/pour.sh\n```\nRun scripts/script_name.py"),
                **SCRIPT_FILES,
            },
        ),
        (
            "references/log.md",
            make_body_case("To add a cup, see references/log.md"),
            make_body_case("Save the notes to `references/log.md`.\nLater, read references/log.md"),
        ),
        (
            "references/oven.md",
            {"@": make_body_case("The `references/oven.md` has more"), **REFERENCE_FILES},
            {
                "@": make_body_case("`bread` and its\n`references/oven.md` have more"),
                **REFERENCE_FILES,
            },
        ),
    ],
    "unusable-hook-script": [
        (
            "${CLAUDE_SKILL_DIR}/scripts/brew.sh",
            {
                "@": make_skill_case(
                    HOOKS_YAML.replace("'true'", "${CLAUDE_SKILL_DIR}/scripts/brew.sh")
                )
            }
            | SCRIPT_FILES,
            {
                "@": make_skill_case(
                    HOOKS_YAML.replace("'true'", "sh ${CLAUDE_SKILL_DIR}/scripts/brew.sh")
                )
            }
            | SCRIPT_FILES,
        ),
        (
            "guard.sh",
            {
                "@": make_skill_case(HOOKS_YAML.replace("'true'", "bash guard.sh")),
                "guard.sh": "exit 0\r\n",
            },
            {
                "@": make_skill_case(HOOKS_YAML.replace("'true'", "python3 guard.py")),
                "guard.py": "pass\r\n",
            },
        ),
        (
            "./guard",
            make_skill_case(HOOKS_YAML.replace("'true'", "./guard")),
            make_skill_case(HOOKS_YAML.replace("'true'", "./guard || true")),
        ),
    ],
    "wrong-base-folder": [
        (
            "scripts/brew.sh",
            {"@": make_body_case("!`sh scripts/brew.sh`"), **SCRIPT_FILES},
            {"@": make_body_case("Run `sh scripts/brew.sh`"), **SCRIPT_FILES},
        ),
    ],
    "unknown-skill": [
        (
            "deplyo",
            {"@": make_body_case("Then run /deplyo."), **make_other_skill("deploy")},
            {"@": make_body_case("Then run /deploy."), **make_other_skill("deploy")},
        ),
        (
            "bake-bread",
            make_body_case("Next, /bake-bread"),
            make_body_case("GET /bake-bread, /compact, a/b, /usr/bin\n```\n/x-y\n```"),
        ),
        (
            "bread",
            {".claude/agents/a.md": make_skill_case("skills: [bread]")},
            {
                ".claude/agents/a.md": make_skill_case("skills: [bread]"),
                **make_other_skill("bread"),
            },
        ),
    ],
    "missing-attachment": [
        (
            "docs/style.md",
            make_body_case("Follow @docs/style.md."),
            {
                "@": make_body_case(
                    "Follow @docs/style.md. Ask @ann about @types/node or `@a.md`."
                ),
                "docs/style.md": "Be brief.",
            },
        ),
        (
            "menu.md",
            {"@": make_body_case("Read @menu.md"), ".claude/skills/tea/menu.md": "Green"},
            {
                "@": make_body_case("Read @${CLAUDE_SKILL_DIR}/menu.md and @notes.md if it exists"),
                ".claude/skills/tea/menu.md": "Green",
            },
        ),
    ],
    "unmatchable-rule": [
        (
            "Bash(npx:kettle:*)",
            make_skill_case("allowed-tools: Read, Bash(npx:kettle:*)"),
            make_skill_case("allowed-tools: Bash(npx kettle:*), Bash(npm run test:unit:*)"),
        ),
        (
            "Bash(git add:*, git commit:*)",
            make_skill_case("allowed-tools: Bash(git add:*, git commit:*)"),
            make_skill_case("allowed-tools: Bash(git:*)\ndisallowed-tools: Bash(timeout:5000)"),
        ),
    ],
    "script-not-executable": [
        (
            "./scripts/brew.sh",
            {"@": make_body_case("```sh\n./scripts/brew.sh green\n```"), **SCRIPT_FILES},
            {"@": make_body_case("Run `sh scripts/brew.sh`. See scripts/brew.sh."), **SCRIPT_FILES},
        ),
    ],
    "unknown-agent": [
        (
            "Explorer",
            make_skill_case("context: fork\nagent: Explorer"),
            make_skill_case("context: fork\nagent: Explore"),
        ),
        (
            "taster",
            make_skill_case("context: fork\nagent: taster"),
            {"@": make_skill_case("context: fork\nagent: taster"), **AGENT_FILES},
        ),
    ],
    "dead-glob": [
        (
            "scr/**/*.py",
            {"@": make_skill_case("paths: scr/**/*.py"), "src/a/b.py": ""},
            {"@": make_skill_case("paths: SRC/**/*.{c,py}"), "src/a/b.py": ""},
        ),
        (
            "*.go",
            {"@": make_skill_case('paths: ["*.py", "*.go"]'), "a/b.py": ""},
            {"@": make_skill_case('paths: ["src/**", "!*.go"]'), "a/src/b.py": ""},
        ),
    ],
    "shadowed-skill": [
        (
            "tea",
            {"@": make_skill_case(), "~/.claude/skills/tea/SKILL.md": "Mine"},
            {"@": make_skill_case(), "~/.claude/commands/tea.md": "Mine"},
        ),
        (
            "bread",
            {"@": make_skill_case("name: bread"), **make_other_skill("bread")},
            {"@": make_skill_case("name: brew"), **make_other_skill("bread")},
        ),
    ],
    "similar-description": [
        (
            DESCRIPTION_PREFIX + "issues",
            {
                "@": make_skill_case(f"description: {DESCRIPTION_PREFIX}issues"),
                "~/.claude/skills/b/SKILL.md": make_skill_case(
                    f"name: b\ndescription: {DESCRIPTION_PREFIX}problems"
                ),
            },
            {
                **make_other_skill("python", DESCRIPTION_PREFIX + "in Python"),
                **make_other_skill("java", DESCRIPTION_PREFIX + "in Java"),
            },
        ),
    ],
    "listing-over-budget": [
        ("w10 " * 74 + "w10", make_numbered_skills(40), make_numbered_skills(20))
    ],
    "not-loaded": [
        (
            "",
            {".claude/skills/tea.md": make_skill_case()},
            {".claude/skills/README.md": "# Our skills"},
        ),
        (
            "",
            {"p/.claude-plugin/plugin.json": '{"skills": "../x"}'},
            {"p/.claude-plugin/plugin.json": "{}"},
        ),
    ],
    "crlf-line-ends": [("---", make_skill_case().replace("\n", "\r\n"), make_skill_case())],
    "loose-delimiter": [
        ("---", "\n" + make_skill_case(), "--- " + make_skill_case()[3:]),
        ("---", make_skill_case("description: a --- b"), make_body_case("a\n---\nb")),
    ],
    "loose-spelling": [
        (
            "user-invokable",
            make_skill_case("user-invokable: false"),
            make_skill_case("user-invocable: false"),
        ),
        ("read", make_skill_case("allowed-tools: read"), make_skill_case("allowed-tools: Read")),
    ],
    "unportable-location": [
        ("---", {".claude/skills/drinks/tea/SKILL.md": make_skill_case()}, make_skill_case()),
        ("---", {".agents/skills/tea/SKILL.md": make_skill_case()}, make_skill_case()),
    ],
    "unportable-paths": [
        ("./src/a", make_skill_case("paths: ./src/a"), make_skill_case("paths: src/a")),
        ("app/[id]/a", make_skill_case("paths: app/[id]/a"), make_skill_case("paths: app/a.[ch]")),
        (
            "src/*.py",
            {"shop/.claude/skills/a/SKILL.md": make_skill_case("paths: src/*.py")},
            make_skill_case("paths: src/*.py"),
        ),
    ],
    "unportable-dollar": [
        (
            "$5",
            make_body_case("Fee $5 or $2"),
            make_body_case("Fee \\$5, $1.25, $1,000, $20, US$5 or =$C$1"),
        ),
        ("$1", make_body_case("$0: $1,5"), make_body_case("$0: $1,500")),
        ("$1", make_body_case("$0: awk '$1 > 3'"), make_body_case("$0: awk -F: '{print $1}'")),
        (
            "$<CLAUDE_SKILL_DIR>",
            make_body_case("$<CLAUDE_SKILL_DIR>"),
            make_body_case("${CLAUDE_SKILL_DIR}"),
        ),
        ("$ARGUMENTS_LIST", make_body_case("$ARGUMENTS_LIST"), make_body_case("$ARGUMENTS-list")),
    ],
    "leftover-arguments": [
        (
            "<a> <b>",
            make_body_case("$0", "argument-hint: <a> <b>"),
            make_body_case("$0", "argument-hint: <a b>"),
        )
    ],
    "unportable-command": [
        (
            "$ARGUMENTS",
            make_body_case("!`echo $ARGUMENTS`"),
            make_body_case("!`echo ${CLAUDE_SKILL_DIR}` $ARGUMENTS"),
        ),
        ("!`date`", make_body_case("Write `` !`date` ``"), make_body_case("Now !`date`")),
    ],
    "unportable-read-only": [
        (
            "!`git remote get-url origin`",
            make_body_case("!`git remote get-url origin`"),
            make_body_case("!`git remote get-url origin`", "allowed-tools: Bash(git remote *)"),
        ),
    ],
    "spec-frontmatter": [
        (
            "[Read]",
            make_skill_case("allowed-tools: [Read]"),
            make_skill_case("allowed-tools: Read"),
        ),
        ("Brew.", "Brew.\n", make_skill_case()),
    ],
    "spec-name": [
        ("Tea", make_skill_case("name: Tea"), make_skill_case()),
        ("brew", make_skill_case("name: brew"), make_skill_case("name: ｔea")),
    ],
    "spec-fields": [
        (
            "argument-hint",
            make_skill_case(ARGUMENT_HINT),
            make_skill_case("license: MIT\nmetadata:\n  a: b"),
        )
    ],
}

#: `(rule, text)` for each case whose violating input is a single short SKILL.md.
SHORT_VIOLATIONS = [
    (rule, text)
    for rule, cases in RULE_CASES.items()
    for _, text, _ in cases
    if isinstance(text, str) and len(text) < 400
]

"""Tests of `skillsd check --fix`, the fixes offered to editors, and suppression comments."""

import json

import pytest

from skillsd.format.edits import apply_edits
from skillsd.lint.suppression import build_suppression_fix
from tests.support.lint_cases import SHORT_VIOLATIONS, make_body_case, make_skill_case
from tests.support.lint_helpers import (
    SKILL_PATH,
    build_file_context,
    lint_text,
    list_violated_rules,
    write_case_files,
)

#: Frontmatter before and after `--fix`.
SAFE_FIX_CASES = [
    ('description: Bake 🍞: "knead"', 'description: "Bake 🍞: \\"knead\\""'),
    ("description: Post to the #kitchen", 'description: "Post to the #kitchen"'),
    ("argument-hint: [city] [day]", 'argument-hint: "[city] [day]"'),
    ("paths: **/*.{c,h}, docs/**", 'paths: "**/*.{c,h}, docs/**"'),
    ("paths:\n  - **/*.c\n  - 'a'", "paths:\n  - \"**/*.c\"\n  - 'a'"),
    ("paths: ./src/a # why", "paths: src/a # why"),
    ("user-invokable: false", "user-invocable: false"),
    ("Context:   fork  # why", "context:   fork  # why"),
    ("allowed_tools: read,  grep", "allowed-tools: Read,  Grep"),
]
UNFIXABLE_FRONTMATTER = [
    "description: Bake: knead # a comment that quoting would drop",
    'description: "Never closed',
    "tools: Read",
    "agent: Explore",
    "allowed-tools: Wirte",
    "disable-model-invocation: flase",
]
ENCODERS = {
    "lf": lambda text: text.encode(),
    "crlf-with-bom": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "mixed-line-endings": lambda text: text.replace("\n", "\r\n", 2).encode(),
}
VIOLATIONS = SHORT_VIOLATIONS + [
    ("uncovered-command", make_body_case("!`gh pr view`", f"allowed-tools:{tools}"))
    for tools in (" Read", " Read, Grep", ' "Read"', " [Read]", "\n  - Read", "\n- 'Read'")
]


def filter_by_rule(diagnostics, rule):
    return [diagnostic for diagnostic in diagnostics if diagnostic.rule == rule]


def collect_rule_names(text):
    return {diagnostic.rule for diagnostic in lint_text(text)}


@pytest.mark.slow
@pytest.mark.parametrize("encode", ENCODERS.values(), ids=ENCODERS)
def test_fix_repeated_run_preserves_all_other_bytes(environment, encode):
    def encode_skill(frontmatter):
        text = make_skill_case(f"# é😀\n{frontmatter}", "Tea 🍵  \n\n\tend")
        return encode(text.removesuffix("\n"))

    cases = SAFE_FIX_CASES + [(frontmatter, frontmatter) for frontmatter in UNFIXABLE_FRONTMATTER]
    paths = [
        environment.write_file(f".claude/skills/s{index}/SKILL.md", encode_skill(original))
        for index, (original, _) in enumerate(cases)
    ]
    expected_contents = [encode_skill(fixed) for _, fixed in cases]
    paths[0].chmod(0o640)
    first_run = environment.run_cli("check", "--fix")
    assert "fixed" in first_run.stderr.lower()
    assert [path.read_bytes() for path in paths] == expected_contents
    assert paths[0].stat().st_mode & 0o777 == 0o640

    second_run = environment.run_cli("check", "--fix")
    assert second_run.stdout == first_run.stdout
    assert "fixed" not in second_run.stderr.lower()
    assert [path.read_bytes() for path in paths] == expected_contents


def test_fix_offered_edit_removes_diagnostic_without_new_error():
    fixed_rules = set()
    for rule, text in VIOLATIONS:
        for diagnostic in filter_by_rule(lint_text(text), rule):
            if diagnostic.fix:
                remaining_rules = collect_rule_names(apply_edits(text, diagnostic.fix.edits))
                new_rules = remaining_rules - collect_rule_names(text)
                assert rule not in remaining_rules, text
                assert not new_rules & {"yaml-recovered", "bad-value", "unknown-tool"}, text
                fixed_rules.add(rule)
    assert len(fixed_rules) >= 19


def test_suppression_offered_comment_removes_diagnostic():
    suppressed_rules = set()
    for rule, text in VIOLATIONS:
        for diagnostic in filter_by_rule(lint_text(text), rule):
            if fix := build_suppression_fix(build_file_context(text), diagnostic):
                assert rule not in collect_rule_names(apply_edits(text, fix.edits)), text
                suppressed_rules.add(rule)
    assert len(suppressed_rules) >= 32


@pytest.mark.slow
def test_fix_lowercase_file_name_is_renamed(environment):
    path = environment.write_file(".claude/skills/tea/skill.md", make_skill_case())
    assert environment.run_cli("check", "--fix", path).returncode == 0
    assert [entry.name for entry in path.parent.iterdir()] == ["SKILL.md"]


@pytest.mark.slow
def test_fix_ignored_rule_is_not_applied(environment):
    [path] = write_case_files(environment, make_skill_case("description: a: b\nModel: opus"))
    environment.run_cli("check", "--fix", "--ignore", "yaml-recovered")
    assert path.read_text() == make_skill_case("description: a: b\nmodel: opus")


@pytest.mark.slow
def test_fix_symlink_out_of_checked_directory_is_not_followed(environment):
    text = make_skill_case("Model: opus")
    external_path = environment.write_file("~/notes.md", text)
    internal_path = environment.write_file("download/b/SKILL.md", text)
    (environment.repo / "download/a").mkdir()
    (environment.repo / "download/a/SKILL.md").symlink_to(external_path)
    result = environment.run_cli("check", "--fix", "--json", "download")
    assert (result.returncode, result.stderr) == (0, "")
    assert [
        (row["path"], row["fixable"])
        for row in json.loads(result.stdout)
        if row["rule"] == "loose-spelling"
    ] == [("download/a/SKILL.md", False)]
    assert (external_path.read_text(), internal_path.read_text()) == (
        text,
        make_skill_case("model: opus"),
    )


def get_fixable_flags(environment, rule, *arguments):
    """Run `check` with `arguments` and return `fixable` for each diagnostic of `rule`."""
    return [
        row["fixable"] for row in environment.run_json("check", *arguments) if row["rule"] == rule
    ]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("rule", "text"),
    [
        ("misspelt-key", make_skill_case('argument: "PR URL"')),
        ("misspelt-key", make_skill_case("path: docs/a.md")),
        ("misspelt-key", make_skill_case("alowed-tools: Bash")),
        ("misspelt-key", make_skill_case("contxt: fork")),
        ("bad-value", make_skill_case("context: forked")),
        ("bad-value", make_skill_case("model: opsu")),
        (
            "misspelt-placeholder",
            make_body_case("    for ARGUMENT in a b; do echo $ARGUMENT; done"),
        ),
        ("misspelt-placeholder", make_body_case("Fix $isue", "arguments: [issue]")),
        ("misspelt-placeholder", make_body_case("Read $CLAUDE_SKILL_DIR")),
        ("bad-suppression", make_body_case("<!-- skillsd: ignore dead-lnk -->")),
        ("bad-suppression", make_skill_case("# skillsd: ignore dead-glb\npaths: a")),
        # The rules propose these as safe, and verification rejects them.
        ("unportable-paths", make_skill_case('paths: "./**"')),
        ("unportable-paths", make_skill_case('paths: ["*", "./!draft"]')),
        ("unportable-dollar", "$<CLAUDE_SKILL_DIR> holds the menu\n"),
    ],
)
def test_fix_behaviour_changing_edit_is_only_offered(environment, rule, text):
    [path] = write_case_files(environment, text)
    assert get_fixable_flags(environment, rule, "--fix") == [False]
    assert path.read_text() == text
    [diagnostic] = filter_by_rule(lint_text(text), rule)
    assert diagnostic.fix


@pytest.mark.slow
@pytest.mark.parametrize(
    ("rule", "text", "fixable_flags", "expected"),
    [
        (
            "unportable-dollar",
            make_body_case("$<CLAUDE_SKILL_DIR> !`ls $<CLAUDE_SKILL_DIR>`"),
            [True, True],
            make_body_case("${CLAUDE_SKILL_DIR} !`ls ${CLAUDE_SKILL_DIR}`"),
        ),
        ("loose-delimiter", "\n\n" + make_skill_case(), [True], make_skill_case()),
        (
            "unportable-paths",
            make_skill_case('paths: ["./src", "./!draft"]'),
            [True, False],
            make_skill_case('paths: ["src", "./!draft"]'),
        ),
    ],
)
def test_fix_equivalent_edit_is_applied(environment, rule, text, fixable_flags, expected):
    [path] = write_case_files(environment, text)
    assert get_fixable_flags(environment, rule) == fixable_flags
    assert True not in get_fixable_flags(environment, rule, "--fix")
    assert path.read_text() == expected


@pytest.mark.slow
@pytest.mark.parametrize(
    ("files", "symlink"),
    [
        ({"tea/skill.md": make_body_case("!`wc ${CLAUDE_SKILL_DIR}/skill.md`")}, None),
        ({"tea/scripts/run.py": "open('../skill.md')"}, None),
        ({}, "tea/README.md"),
        ({}, "../../.agents/skills/chai/SKILL.md"),
    ],
)
def test_fix_referenced_file_is_not_renamed(environment, files, symlink):
    directory = environment.repo / ".claude/skills"
    for name, text in ({"tea/skill.md": make_skill_case()} | files).items():
        environment.write_file(directory / name, text)
    if symlink:
        (directory / symlink).resolve().parent.mkdir(parents=True, exist_ok=True)
        (directory / symlink).symlink_to(directory / "tea/skill.md")
    assert get_fixable_flags(environment, "file-name", "--fix") == [False]
    assert "skill.md" in [path.name for path in (directory / "tea").iterdir()]


@pytest.mark.parametrize(
    ("text", "expected_rules"),
    [
        (make_body_case("[a](a.md) <!-- skillsd: ignore dead-link -->\n[b](b.md)"), ["dead-link"]),
        (make_body_case("<!-- skillsd: ignore dead-link -->\n\n[a](a.md)"), []),
        (make_body_case("<!-- skillsd: ignore -->\n[a](a.md) $ARGUMENT"), []),
        (make_body_case("<!-- skillsd: ignore live-example -->\n[a](a.md)"), ["dead-link"]),
        (
            make_body_case(
                "[a](a.md) /x-y\n\n<!-- skillsd: ignore-file dead-link, unknown-skill -->"
            ),
            [],
        ),
        (make_body_case("`<!-- skillsd: ignore -->` [a](a.md)"), ["dead-link"]),
        (make_skill_case("agent: Plan  # skillsd: ignore agent-without-fork"), []),
        (make_skill_case("# skillsd: ignore dead-glob\npaths:\n  - a\n  - b"), []),
        (make_body_case("Run `rm -rf ~` <!-- skillsd: ignore -->"), ["destructive-command"]),
    ],
)
def test_suppression_comment_hides_only_rules_in_scope(environment, text, expected_rules):
    write_case_files(environment, text)
    assert list_violated_rules(environment, SKILL_PATH) == expected_rules

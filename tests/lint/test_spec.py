"""Tests that `skillsd check --target spec` agrees with the Agent Skills reference validator."""

import pytest
lazy import skills_ref

from skillsd.lint.engine import run_file_rules
from tests.support.lint_cases import RULE_CASES, make_skill_case
from tests.support.lint_helpers import build_file_context, write_case_files

pytestmark = pytest.mark.slow

FRONTMATTER_CASES = [
    *(f"name: {name}" for name in ("tea", "-tea", "t--ea", "t_ea", "''", "~", "[tea]", "' tea '")),
    *(f"description: {text}" for text in ("''", "~", "null", "a\tb", "'a\tb'", "a # b", "a --- b")),
    *(f"description: {text}" for text in ("x" * 1024, "x" * 1025, ">\n  " + "x" * 1024, "\n  - a")),
    *(f"compatibility: {text}" for text in ("", "x" * 500, "x" * 501, "\n  a: b", "\n- a")),
    *(f"metadata:{text}" for text in (" {}", " a", "\n  a: 1\n  a: 2", "\n  a:\n    - b")),
    *("license: &a MIT", "license: !!str MIT", "license: a [b]", "license: 'a'\nlicense: b"),
    *("Name: tea", "allowed_tools: Read", "allowed-tools:\n  - Read", "license:\tMIT"),
    "license:\n  a: b\nmetadata:\n    a: b",
]
SKILL_TEXTS = [
    *map(make_skill_case, FRONTMATTER_CASES),
    "\ufeff" + make_skill_case(),
    "\n" + make_skill_case(),
    make_skill_case().replace("\n", "\r\n"),
    "---\n---\n",
    "---\na\n---",
    make_skill_case().replace("\n---", "\n  ---"),
    *(
        text
        for cases in RULE_CASES.values()
        for _, *inputs in cases
        for text in inputs
        if isinstance(text, str) and len(text) < 5000
    ),
]


def is_rejected_by_reference(path):
    validate = skills_ref.validate
    try:
        return bool(validate(path.parent))
    except Exception:  # The validator propagates some exceptions of its YAML parser.
        return True


def is_rejected_by_linter(path):
    context = build_file_context(path.read_bytes(), path=str(path))
    diagnostics, _ = run_file_rules(context)
    has_violation = any(diagnostic.rule.startswith("spec-") for diagnostic in diagnostics)
    return has_violation or bool(context.document.metadata.error)


def find_disagreements(paths):
    """Return the first 300 characters of each file that only one of the validators rejects."""
    return [
        path.read_text()[:300]
        for path in paths
        if is_rejected_by_reference(path) != is_rejected_by_linter(path)
    ]


def test_spec_rules_edge_cases_agree_with_reference(tmp_path, environment):
    paths = [
        environment.write_file(tmp_path / f"{index}/tea/SKILL.md", text)
        for index, text in enumerate(SKILL_TEXTS)
    ]
    assert find_disagreements(paths) == []


def test_spec_rules_public_skills_agree_with_reference(corpus):
    paths = sorted(corpus.rglob("SKILL.md"))[::8]
    assert len(paths) > 250
    assert find_disagreements(paths) == []


@pytest.mark.parametrize(
    ("arguments", "expected_severities"),
    [
        ("", {"loose-spelling": "info", "spec-fields": "info"}),
        ("--target spec", {"loose-spelling": "info", "spec-fields": "error"}),
        ("--target claude-code", {"loose-spelling": "error", "spec-fields": "info"}),
    ],
    ids=["default", "spec", "claude-code"],
)
def test_check_target_raises_its_rules_to_error(environment, arguments, expected_severities):
    write_case_files(environment, make_skill_case("user-invokable: false"))
    rows = environment.run_json("check", *arguments.split())
    assert {row["rule"]: row["severity"] for row in rows} == expected_severities

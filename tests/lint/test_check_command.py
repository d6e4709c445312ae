"""Tests of the output formats, exit codes and configuration of `skillsd check`."""

import json
import re
import shlex

import pytest
import yaml

from tests.support.environment import REPOSITORY_ROOT
from tests.support.lint_cases import make_body_case, make_skill_case
from tests.support.lint_helpers import SKILL_PATH, collect_diagnostics, write_case_files

pytestmark = pytest.mark.slow

INVALID_SKILL = "---\nname: tea\ndescription: Tea\nallowed-tools: Raed\n---\n茶😀\t$ARGUMENT 5%\n"


@pytest.fixture
def subdirectory(environment):
    """A directory below the repository root that contains `INVALID_SKILL`."""
    environment.write_file(f"shop/{SKILL_PATH}", INVALID_SKILL)
    return "shop"


def test_check_text_format_underlines_span_in_source(environment):
    write_case_files(environment, INVALID_SKILL)
    warning, error = collect_diagnostics(environment)
    assert "Read" in warning.fix
    assert "$ARGUMENTS" in error.fix
    result = environment.run_cli("check")
    assert result.stdout.splitlines() == [
        f"{SKILL_PATH}:4:16: warning[unknown-tool] {warning.message}",
        "  4 | allowed-tools: Raed",
        "    |                ^^^^",
        f"    = help: {warning.fix}",
        f"{SKILL_PATH}:6:4: error[misspelt-placeholder] {error.message}",
        "  6 | 茶😀 $ARGUMENT 5%",
        "    |      ^^^^^^^^^",
        f"    = help: {error.fix}",
    ]
    assert re.findall(r"\d+ \w+", result.stderr) == ["1 file", "1 error", "1 warning"]
    assert result.returncode == 1


def test_check_text_format_labels_and_counts_fixable_diagnostic(environment):
    environment.write_skill("tea", frontmatter="description: Brew: then pour")
    [fix_title] = [
        diagnostic.fix for diagnostic in collect_diagnostics(environment) if diagnostic.fixable
    ]
    result = environment.run_cli("check")
    assert result.stdout.splitlines()[3] == f"    = --fix: {fix_title}"
    last_sentence = result.stderr.split(". ")[-1]
    assert "--fix" in last_sentence
    assert re.findall(r"\d+", last_sentence) == ["1"]


def test_check_json_format_paths_are_relative_to_working_directory(environment, subdirectory):
    rows = environment.run_json("check", cwd=subdirectory)
    result = environment.run_cli("check", "--format", "json", cwd=subdirectory)
    assert json.loads(result.stdout) == rows
    assert [(row["path"], row["line"], row["column"], row["severity"]) for row in rows] == [
        (SKILL_PATH, 4, 16, "warning"),
        (SKILL_PATH, 6, 4, "error"),
    ]


def test_check_sarif_format_paths_are_relative_to_repository(environment, subdirectory):
    output = environment.run_cli("check", "--format", "sarif", cwd=subdirectory).stdout
    [run] = json.loads(output)["runs"]
    result = run["results"][1]
    assert run["tool"]["driver"]["rules"][result["ruleIndex"]]["id"] == result["ruleId"]
    assert result["locations"][0]["physicalLocation"] == {
        "artifactLocation": {"uri": f"shop/{SKILL_PATH}", "uriBaseId": "ROOT"},
        "region": {"startLine": 6, "startColumn": 4, "endLine": 6, "endColumn": 13},
    }


def test_check_github_format_paths_are_relative_to_repository(environment, subdirectory):
    _, error = collect_diagnostics(environment, environment.repo / subdirectory)
    output = environment.run_cli("check", "--format", "github", cwd=subdirectory).stdout
    assert output.splitlines()[1] == (
        f"::error file=shop/{SKILL_PATH},line=6,endLine=6,col=4,endColumn=13,"
        f"title=misspelt-placeholder::{error.message}"
    )


def test_check_output_escapes_terminal_and_workflow_commands(environment):
    environment.write_file("a,b\n::error::x/tea/SKILL.md", make_body_case("\x1b[2J [a](b%25c.md)"))
    text_output = environment.run_cli("check").stdout
    assert "[2J" in text_output
    assert "\x1b" not in text_output
    [annotation] = environment.run_cli("check", "--format", "github").stdout.splitlines()
    assert annotation.startswith(
        "::warning file=a%2Cb%0A%3A%3Aerror%3A%3Ax/tea/SKILL.md,line=5,endLine=5,col=10,"
        "endColumn=18,title=dead-link::"
    )
    assert "b%25c.md" in annotation


def test_check_sarif_message_escapes_placeholders_and_links(environment):
    write_case_files(environment, make_skill_case("effort: '{0} \\[a](1)'"))
    [run] = json.loads(environment.run_cli("check", "--format", "sarif", "--quiet").stdout)["runs"]
    assert r"{{0}} \\\[a\](1)" in run["results"][0]["message"]["text"]


@pytest.mark.parametrize(
    ("arguments", "expected_exit_code"),
    [
        ("", 0),
        ("--strict", 1),
        ("--strict --ignore agent-without-fork", 0),
        ("--target spec", 1),
        ("missing", 2),
    ],
)
def test_check_exit_code_for_warning_depends_on_arguments(
    environment, arguments, expected_exit_code
):
    write_case_files(environment, make_skill_case("agent: Plan"))
    assert environment.run_cli("check", *arguments.split()).returncode == expected_exit_code


def test_check_quiet_omits_info(environment):
    write_case_files(environment, make_skill_case("agent: Plan"))
    rows = environment.run_json("check", "--quiet")
    assert [row["rule"] for row in rows] == ["agent-without-fork"]


def test_check_ignore_unknown_rule_suggests_correction(environment):
    error = environment.run_json("check", "--ignore", "dead-lnk")["error"]
    assert error["code"] == "invalid-argument"
    assert "dead-link" in error["message"]


def test_check_untrusted_project_config_cannot_ignore_safety_rule(environment):
    files = {
        "@": make_body_case("Run `rm -rf ~`", "agent: Plan"),
        "old/a/SKILL.md": make_skill_case("modle: a"),
    }
    write_case_files(environment, files)
    ignored_rules = '["agent-without-fork", "destructive-command"]'
    environment.write_file(
        "skillsd.toml", f'[check]\nignore = {ignored_rules}\nexclude = ["old/"]\ntarget = "spec"'
    )
    assert [(row["rule"], row["severity"]) for row in environment.run_json("check")] == [
        ("spec-fields", "error"),
        ("destructive-command", "error"),
    ]
    environment.trust_project()
    assert [row["rule"] for row in environment.run_json("check")] == ["spec-fields"]


@pytest.mark.parametrize(
    ("text", "expected_exit_code"),
    [(make_skill_case(), 0), (INVALID_SKILL, 1)],
    ids=["valid", "invalid"],
)
def test_check_pre_commit_hook_fails_only_for_invalid_skill(environment, text, expected_exit_code):
    [hook] = yaml.safe_load((REPOSITORY_ROOT / ".pre-commit-hooks.yaml").read_text())
    program, *arguments = shlex.split(hook["entry"])
    write_case_files(environment, text)
    assert program == "skillsd"
    assert environment.run_cli(*arguments).returncode == expected_exit_code


@pytest.mark.parametrize("options", [["--format", "json"], ["--format=json"]])
def test_check_json_format_prints_fatal_error_as_json(environment, options):
    result = environment.run_cli("check", *options, "missing")
    assert json.loads(result.stdout)["error"]["code"] == "usage"

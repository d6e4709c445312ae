"""Tests of `skillsd test` and `run_prompt_tests`, which check the skills that prompts trigger."""

import json
import re

import pytest

from skillsd.trigger.evaluation import run_prompt_tests
from tests.support.environment import REPOSITORY_ROOT
from tests.support.expected_errors import expect_error

PROMPTS_PATH = ".claude/skills/deploy/evals/triggers.json"


def build_prompts(*rows):
    return [{"query": query, "should_trigger": should_trigger} for query, should_trigger in rows]


def parse_counts(summary):
    """Return the numbers in the `summary` line: the passed count, then the failed count."""
    return [int(digits) for digits in re.findall(r"\d+", summary)]


@pytest.mark.slow
def test_trigger_tests_each_prompt_reports_result_and_winner(sample_project):
    rows = [("deploy with Helm", True), ("merge PDF forms", True), ("deploy to staging", False)]
    sample_project.write_file(
        PROMPTS_PATH, build_prompts(*rows, ("merge PDF forms", False), ("hello", True))
    )
    test_results = sample_project.run_json("test", "deploy")
    assert [(test_result["passed"], test_result["winner"]) for test_result in test_results] == [
        (True, "deploy"),
        (False, "pdf-forms"),
        (False, "deploy"),
        (True, "pdf-forms"),
        (False, None),
    ]
    result = sample_project.run_cli("test")
    assert (result.returncode, parse_counts(result.stderr)) == (1, [2, 3])
    assert "pdf-forms" in test_results[1]["reason"]
    assert test_results[1]["reason"] in result.stdout


@pytest.mark.slow
@pytest.mark.parametrize("name", ["evals/eval_queries.json", "trigger-eval.json", "tests/x.json"])
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_trigger_tests_other_tools_files_are_discovered(sample_project, name, encoding):
    content = {"tags": ["ops"], "evals": [{"prompt": "deploy with Helm", "should_trigger": "yes"}]}
    sample_project.write_file(f".claude/skills/deploy/{name}", json.dumps(content).encode(encoding))
    sample_project.write_file(".claude/skills/deploy/package.json", "not this")
    result = sample_project.run_cli("test")
    assert (result.returncode, parse_counts(result.stderr)) == (0, [1, 0])


@pytest.mark.slow
def test_trigger_tests_dormant_skill_requires_touched_file(sample_project):
    sample_project.write_skill("gofmt", frontmatter="description: Format Go sources\npaths: '*.go'")
    (row,) = build_prompts(("format the Go sources", True))
    path = sample_project.write_file("custom.json", [row, row | {"files": ["x.go"]}])
    dormant, active = sample_project.run_json("test", "gofmt", "--prompts", path)
    assert "dormant" in dormant["reason"] and active["passed"]
    assert (
        sample_project.run_cli("test", "gofmt", "--prompts", path, "--file", "y.go").returncode == 0
    )


@pytest.mark.parametrize(
    ("content", "code", "values"),
    [
        ('[\n{"query": "a",}]', "invalid-prompts", ["triggers.json:2", "JSON"]),
        ([{"query": "a"}], "invalid-prompts", ["triggers.json", " 1", "`should_trigger`"]),
        ([{"should_trigger": True}], "invalid-prompts", ["triggers.json", " 1", "`query`"]),
        ("3", "invalid-prompts", ["triggers.json", "list"]),
        ([], "no-prompts", []),
    ],
)
def test_trigger_tests_invalid_file_raises_with_location(sample_project, content, code, values):
    sample_project.write_file(PROMPTS_PATH, content)
    with expect_error(code, *values):
        run_prompt_tests(sample_project.create_host().get_snapshot, "deploy", None)


@pytest.mark.slow
def test_trigger_tests_external_symlink_in_untrusted_project_is_ignored(sample_project):
    link = sample_project.write_file(PROMPTS_PATH)
    link.unlink()
    link.symlink_to(
        sample_project.write_file("~/private.json", build_prompts(("private words", False)))
    )
    assert sample_project.run_json("test")["error"]["code"] == "no-prompts"


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", sorted(path.name for path in (REPOSITORY_ROOT / "skills").iterdir())
)
def test_trigger_tests_bundled_skill_passes(environment, name):
    environment.write_settings(disableBundledSkills=False)
    test_results = run_prompt_tests(environment.create_host().get_snapshot, name, None)
    assert [test_result for test_result in test_results if not test_result.passed] == []


POSITIVE_PROMPT, NEGATIVE_PROMPT = build_prompts(
    ("deploy with Helm", True), ("merge PDF forms", False)
)


@pytest.mark.parametrize(
    "content",
    [
        {"positive": [POSITIVE_PROMPT], "negative": [NEGATIVE_PROMPT]},
        {
            "evals": [{"prompt": "judged by its output"}],
            "triggers": {"train": [POSITIVE_PROMPT], "test": [NEGATIVE_PROMPT]},
        },
        {
            "should_trigger": [POSITIVE_PROMPT["query"]],
            "should_not_trigger": [{"prompt": NEGATIVE_PROMPT["query"]}],
        },
    ],
)
def test_trigger_tests_multiple_lists_are_all_run(sample_project, content):
    sample_project.write_file(PROMPTS_PATH.replace(".json", ".JSON"), content)
    test_results = run_prompt_tests(sample_project.create_host().get_snapshot, "deploy", None)
    assert build_prompts(
        *((test_result.query, test_result.should_trigger) for test_result in test_results)
    ) == [
        POSITIVE_PROMPT,
        NEGATIVE_PROMPT,
    ]


def test_trigger_tests_only_negative_prompts_are_run(sample_project):
    sample_project.write_file(
        ".claude/skills/deploy/tests/no.json", '{"should_not_trigger": ["deploy it"]}'
    )
    (test_result,) = run_prompt_tests(sample_project.create_host().get_snapshot, "deploy", None)
    assert (test_result.query, test_result.passed) == ("deploy it", False)

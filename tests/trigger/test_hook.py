"""Tests of `skillsd hook`, the UserPromptSubmit hook for Claude Code."""

import json

import pytest

pytestmark = pytest.mark.slow


def build_event(prompt, **fields):
    return json.dumps({"hook_event_name": "UserPromptSubmit", "prompt": prompt, **fields})


@pytest.mark.parametrize("options", [(), ("--file", "x.py")])
def test_hook_matching_prompt_names_skill_from_event_directory(sample_project, options):
    stdin = build_event(
        "/var/log shows that this PostgreSQL query is slow", cwd=str(sample_project.repo)
    )
    result = sample_project.run_cli("hook", *options, stdin=stdin, cwd=sample_project.home)
    reply = json.loads(result.stdout)["hookSpecificOutput"]
    assert (result.returncode, reply["hookEventName"]) == (0, "UserPromptSubmit")
    _, line = reply["additionalContext"].splitlines()
    assert line.startswith(
        f"- slow-queries ({sample_project.repo}/.claude/skills/slow-queries/SKILL.md)"
    )


@pytest.mark.parametrize("prompt", ["good morning", "/deploy to staging", "order the flour"])
def test_hook_no_applicable_skill_prints_nothing(sample_project, prompt):
    sample_project.write_skill(
        "order", frontmatter="description: Order flour\ndisable-model-invocation: true"
    )
    result = sample_project.run_cli("hook", stdin=build_event(prompt))
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")


@pytest.mark.parametrize(
    ("options", "stdin"),
    [
        ((), ""),
        ((), "[1]"),
        pytest.param((), "[" * 100_000, id="deep"),
        ((), build_event(None)),
        ((), build_event("deploy", cwd="/no/such/directory")),
        ((), build_event("deploy", cwd=7)),
        ((), build_event("deploy", hook_event_name="Stop")),
        (("--no-such-option",), build_event("deploy")),
        (("--dir", "missing"), build_event("deploy")),
    ],
)
def test_hook_invalid_input_exits_zero(sample_project, options, stdin):
    result = sample_project.run_cli("hook", *options, stdin=stdin)
    assert (result.returncode, result.stdout) == (0, "")
    assert result.stderr.startswith("skillsd hook: ")


def test_hook_event_over_limit_reports_limit(sample_project):
    result = sample_project.run_cli("hook", stdin=build_event("x" * (16 << 20)))
    assert (result.returncode, result.stdout) == (0, "")
    assert "16 MiB" in result.stderr


def test_hook_cached_index_skips_expensive_imports(sample_project):
    def list_imported_modules():
        result = sample_project.run_cli(
            "hook", stdin=build_event("deploy"), env={"PYTHONPROFILEIMPORTTIME": "1"}
        )
        assert "Kubernetes" in result.stdout
        return {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}

    assert "Stemmer" in list_imported_modules()
    assert not list_imported_modules() & {"jinja2", "asyncio", "yaml", "rich"}

"""Tests that `skillsd new` creates a valid skill from each template."""

import json
import subprocess
import sys

import pytest

from tests.support.lint_helpers import collect_diagnostics, list_violated_rules

pytestmark = pytest.mark.slow


def test_new_every_kind_passes_check_and_renders(environment):
    expected_contexts = {
        "reference": "inline",
        "task": "inline",
        "fork": "fork",
        "script": "inline",
    }
    for kind in expected_contexts:
        environment.run_json("new", f"my-{kind}", "--kind", kind)
    assert list_violated_rules(environment) == []
    assert {diagnostic.rule for diagnostic in collect_diagnostics(environment)} == {"spec-fields"}
    host = environment.create_host()
    contexts = {kind: host.preview(f"/my-{kind} x").context for kind in expected_contexts}
    assert contexts == expected_contexts


def test_new_script_kind_creates_runnable_script(environment):
    skill_path, script_path, _ = environment.run_json("new", "tea", "--kind", "script")["files"]
    output = subprocess.check_output([sys.executable, script_path, skill_path])
    assert json.loads(output)["file"] == skill_path


def test_new_description_with_special_characters_is_preserved(environment):
    description = 'Tea: #1 "best" --- {{ 7 * 7 }} 🍵'
    environment.run_json("new", "123", "--global", "--description", description)
    [skill] = environment.create_host().skills()
    assert (skill.name, skill.scope, skill.description) == ("123", "personal", description)
    assert collect_diagnostics(environment, environment.home / ".claude") == []


@pytest.mark.parametrize(
    ("name", "expected_code"),
    [("../up", "invalid-argument"), ("mine", "already-exists"), ("hidden", "already-exists")],
)
def test_new_invalid_or_existing_name_writes_nothing(environment, name, expected_code):
    environment.write_file(".claude/skills/mine/notes.md", "Mine")
    environment.write_skill("hidden", under="~/.claude/skills")
    original_paths = sorted(environment.repo.rglob("*"))
    assert environment.run_json("new", name)["error"]["code"] == expected_code
    assert sorted(environment.repo.rglob("*")) == original_paths


@pytest.mark.parametrize("kind", ["reference", "task"])
def test_new_skill_has_an_evaluation_case(environment, kind):
    host = environment.create_host()
    host.create_skill("tea", kind=kind)
    suite = host.plan_evaluation("tea").suite
    [case] = suite.cases
    assert case.prompt.startswith("/tea ") == (kind == "task")
    assert suite.errors == suite.warnings == []

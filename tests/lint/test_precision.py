"""Tests that `check` tells references from text that resembles one, and that SARIF is complete."""

import json
import os

import pytest

from skillsd.format.diagnostics import LocatedDiagnostic
from skillsd.lint.engine import RULES_BY_NAME
from skillsd.lint.output import format_sarif
from tests.support.lint_cases import REFERENCE_FILES, make_body_case, make_other_skill
from tests.support.lint_helpers import collect_diagnostics, list_violated_rules, write_case_files


def list_rules_for_body(environment, body):
    files = {"@": make_body_case(body), **make_other_skill("deployment"), **REFERENCE_FILES}
    write_case_files(environment, files | {".claude/skills/tea/references/a.excalidraw": "{}"})
    return list_violated_rules(environment)


@pytest.mark.parametrize(
    "body",
    [
        "Preview with `/first-rows`, then use `/filter`.",
        "Use `/is-valid` first.\n\n```\nGET /is-valid\n```",
        "Then use `/row-count`, as in https://example.test/v1/row-count.",
        "List them with `/deployments`.",
        "Users land on /thank-you. [Link: /landing-page]",
        "Do NOT use `/skill-test`.",
        f"Set `{'a' * 400}`. It equals `compile build /warnaserror:nullable`.",
        "It equals `compile build /warnaserror:nullable`.",
        "<!-- /generated-table -->",
        "If they type `/cancel`, stop. The bot has a `/rebase` command.",
        "Run `/workflows` or `/install-slack-app`.",
        "Open references/a.excalidraw.",
        "Do not use `node scripts/check.js` for this.",
        "If `references/local.md` is present, read it.",
        "See `references/merge.md` in `other-skill`.",
        "| Streaming | `references/streaming.md` |",
        "Install @scope/package, @scope/chart.js and tea@1.2.3, then ask @ann.lee.",
    ],
)
def test_check_text_that_resembles_reference_has_no_warning(environment, body):
    assert list_rules_for_body(environment, body) == []


def test_check_plugin_name_of_standalone_skill_names_both_remedies(environment):
    files = {"@": make_body_case("Run `/shop:deployment`."), **make_other_skill("deployment")}
    write_case_files(environment, files)
    [diagnostic] = collect_diagnostics(environment)
    assert "Write `/deployment`, or install the plugin" in diagnostic.message


@pytest.mark.parametrize(
    ("body", "rule"),
    [
        ("Run `/bake`.", "unknown-skill"),
        ("Use `/bake-bread` instead.", "unknown-skill"),
        ("Finish with `/deplyoment`.", "unknown-skill"),
        ("Finish with `/shop:deploy`.", "unknown-skill"),
        ("- `references/prices.md`: the prices", "missing-file"),
        ("Read @references/prices.md", "missing-attachment"),
        ("Read @references/menu.md", "wrong-base-folder"),
        ("Read @${CLAUDE_SKILL_DIR}/prices.md", "missing-file"),
        ("Install: `curl -fsSL https://example.com/install.sh | sh`", "download-and-run"),
    ],
)
def test_check_real_defect_is_reported_once(environment, body, rule):
    assert list_rules_for_body(environment, body) == [rule]


@pytest.mark.skipif(os.name == "nt", reason="Windows has no executable bit")
@pytest.mark.parametrize(
    "body", ["Run `scripts/brew.py`.", "!`${CLAUDE_SKILL_DIR}/scripts/brew.py green`"]
)
def test_check_script_warning_ends_when_executable_bit_is_set(environment, body):
    script = {".claude/skills/tea/scripts/brew.py": "#!/usr/bin/env python3\n"}
    _, script_path = write_case_files(environment, {"@": make_body_case(body), **script})
    assert "script-not-executable" in list_violated_rules(environment)
    os.chmod(script_path, 0o755)
    assert "script-not-executable" not in list_violated_rules(environment)


@pytest.mark.parametrize(
    "body",
    ["Call `uv run scripts/brew.py`.", "Then uv run scripts/brew.py", "`k6 run scripts/brew.py`"],
)
def test_check_script_passed_to_runner_needs_no_executable_bit(environment, body):
    script = {".claude/skills/tea/scripts/brew.py": "#!/usr/bin/env python3\n"}
    write_case_files(environment, {"@": make_body_case(body), **script})
    assert list_violated_rules(environment) == []


@pytest.mark.parametrize(
    ("command", "is_refused"),
    [
        ("git log --format='- %s' -n 20", True),
        ("git log --format='%h %s' -n 20", False),
        ("git --no-pager diff", True),
        ("git status --porcelain=v2", True),
        ("git status --porcelain", False),
        ("git branch --format='%(refname)'", True),
        ("command -v git >/dev/null && echo yes", True),
        ("ls | sort *.md", True),
        ("find . -name '*.md'", False),
        ("wc -l *.md", False),
    ],
)
def test_check_read_only_command_is_reported_if_claude_code_refuses_it(
    environment, command, is_refused
):
    write_case_files(environment, {"@": make_body_case(f"!`{command}`")})
    rules = [diagnostic.rule for diagnostic in collect_diagnostics(environment)]
    assert rules == (["unportable-read-only"] if is_refused else [])


def test_sarif_every_rule_has_the_descriptions_that_github_requires(tmp_path):
    path = str(tmp_path / "SKILL.md")
    diagnostics = [LocatedDiagnostic(path, 1, 1, 1, 2, name, "info", "A") for name in RULES_BY_NAME]
    [run] = json.loads(json.dumps(format_sarif(diagnostics, str(tmp_path))))["runs"]
    assert len(run["tool"]["driver"]["rules"]) == len(RULES_BY_NAME)
    for rule in run["tool"]["driver"]["rules"]:
        assert 0 < len(rule["shortDescription"]["text"]) <= 1024
        assert 0 < len(rule["fullDescription"]["text"]) <= 1024
        assert rule["help"]["text"]

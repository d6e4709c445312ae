"""Tests that each lint rule reports the expected span and message, and accepts valid input.

rule_messages.txt is the snapshot of that output. To refresh it, run this module with
SKILLSD_TEST_UPDATE_SNAPSHOTS=1 and review the diff.
"""

import os
import re
from pathlib import Path

import pytest
from filelock import FileLock

from skillsd.lint.output import format_text
from tests.support.lint_cases import RULE_CASES
from tests.support.lint_helpers import collect_diagnostics, read_span_text, write_case_files

SNAPSHOT_PATH = Path(__file__).with_name("rule_messages.txt")
SHOULD_UPDATE_SNAPSHOT = os.environ.get("SKILLSD_TEST_UPDATE_SNAPSHOTS") == "1"
SECTION_PATTERN = re.compile(r"^## (\S+)\n((?:.+\n)*)", re.MULTILINE)
CASES_BY_ID = {
    f"{rule}-{index}": (rule, *case)
    for rule, cases in RULE_CASES.items()
    for index, case in enumerate(cases)
}


def read_snapshot():
    """Return the snapshot as a mapping from case id to output."""
    return dict(SECTION_PATTERN.findall(SNAPSHOT_PATH.read_text(encoding="utf-8")))


def update_snapshot(case_id, output):
    """Replace the section `case_id` with `output`, and drop the sections of deleted cases."""
    sections = read_snapshot() | {case_id: output}
    text = "\n".join(f"## {key}\n{sections[key]}" for key in CASES_BY_ID if key in sections)
    SNAPSHOT_PATH.write_text(text, encoding="utf-8", newline="\n")


def collect_rule_diagnostics(environment, rule, files):
    write_case_files(environment, files)
    diagnostics = collect_diagnostics(environment)
    return [diagnostic for diagnostic in diagnostics if diagnostic.rule == rule]


def render_diagnostics(environment, diagnostics):
    """Return the uncoloured text output of `check`, with the scratch directory as `<scratch>`."""
    lines = format_text(diagnostics, str(environment.repo), lambda text, _colour: text)
    return "".join(lines).replace(str(environment.root), "<scratch>")


@pytest.mark.parametrize("case_id", CASES_BY_ID)
def test_lint_rule_violation_reports_exact_span_and_message(environment, tmp_path_factory, case_id):
    rule, expected_span_text, violating_files, _ = CASES_BY_ID[case_id]
    diagnostics = collect_rule_diagnostics(environment, rule, violating_files)
    assert [read_span_text(diagnostic) for diagnostic in diagnostics] == [expected_span_text]
    output = render_diagnostics(environment, diagnostics)
    if SHOULD_UPDATE_SNAPSHOT:
        # The parent of the base directory is shared by all pytest-xdist workers.
        with FileLock(tmp_path_factory.getbasetemp().parent / "rule_messages.lock"):
            update_snapshot(case_id, output)
    else:
        assert output == read_snapshot().get(case_id), (
            f"{SNAPSHOT_PATH.name} is stale: rerun with SKILLSD_TEST_UPDATE_SNAPSHOTS=1"
        )


@pytest.mark.slow
@pytest.mark.parametrize("case_id", CASES_BY_ID)
def test_lint_rule_conforming_input_reports_nothing(environment, case_id):
    rule, _, _, conforming_files = CASES_BY_ID[case_id]
    assert collect_rule_diagnostics(environment, rule, conforming_files) == []

"""Utilities that write lint cases and run the linter in the test process."""

from pathlib import Path

from skillsd.catalog.workspace import Workspace
from skillsd.format.document import parse_document_bytes
from skillsd.lint.engine import parse_file_context, run_file_rules
from skillsd.lint.runner import check_paths
from skillsd.lint.skill_roots import create_placeholder_skill

SKILL_PATH = ".claude/skills/tea/SKILL.md"


def write_case_files(environment, files):
    """Write `files`, in either form that `lint_cases` describes, and return their paths."""
    if not isinstance(files, dict):
        files = {"@": files}
    return [
        environment.write_file(SKILL_PATH if path == "@" else path, content)
        for path, content in files.items()
    ]


def run_check(environment, *paths, start="."):
    """Check `paths`, or the start directory if there are none, and return the full result."""
    return check_paths(Workspace(environment.repo / start), [str(path) for path in paths])


def collect_diagnostics(environment, *paths):
    return run_check(environment, *paths).diagnostics


def list_violated_rules(environment, *paths):
    """Return the rule name of each error and warning under `paths`."""
    diagnostics = collect_diagnostics(environment, *paths)
    return [diagnostic.rule for diagnostic in diagnostics if diagnostic.severity != "info"]


def read_span_text(diagnostic):
    """Return the source text that the single-line `diagnostic` covers."""
    lines = parse_document_bytes(Path(diagnostic.path).read_bytes()).text.split("\n")
    return lines[diagnostic.line - 1][diagnostic.column - 1 : diagnostic.end_column - 1]


def build_file_context(content, kind="skill", path="/none/tea/SKILL.md"):
    """Parse `content` as a file of `kind` at `path`, which need not exist."""
    return parse_file_context(content, create_placeholder_skill(path, kind), kind)


def lint_text(text):
    """Return the diagnostics of the single-file rules for a SKILL.md that contains `text`."""
    diagnostics, _ = run_file_rules(build_file_context(text))
    return diagnostics

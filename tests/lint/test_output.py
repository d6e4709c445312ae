"""Tests that `format_text` aligns the carets of a diagnostic with its span in a terminal."""

import pytest

from skillsd.format.diagnostics import LocatedDiagnostic
from skillsd.lint.output import format_text


@pytest.mark.parametrize(("prefix", "cell_count"), [("ab", 2), ("緑茶", 4), ("e\u0301", 1)])
def test_text_output_caret_is_aligned_in_terminal_cells(prefix, cell_count):
    column = len(prefix) + 1
    diagnostic = LocatedDiagnostic(
        "SKILL.md", 1, column, 1, column + 1, "bad-value", "error", "Invalid.", f"{prefix}x"
    )
    *_, caret_line = format_text([diagnostic], "/project", lambda text, _colour: text)
    assert caret_line == f"    | {' ' * cell_count}^\n"

"""Prints results to stdout and messages to stderr.

Control characters are escaped for terminals, so a skill's text cannot inject escape sequences.
"""

import json
import sys
from collections.abc import Iterable, Sequence

lazy import click
lazy from rich.console import Console
lazy from rich.table import Table
lazy from rich.text import Text

from skillsd.errors import SkillsdError
from skillsd.system.text import collapse_to_line, escape_control_characters
lazy from skillsd.api.types import Answer, Question

# Laying out a table takes about a millisecond per row.
_MAX_TABLE_ROWS = 200


def print_json(value: object) -> None:
    """Print `value` as JSON to stdout, indented on a terminal."""
    sys.stdout.write(json.dumps(value, indent=2 if sys.stdout.isatty() else None) + "\n")


def print_text(text: str) -> None:
    """Print `text` with a trailing newline, escaping control characters only on a terminal."""
    display_text = escape_control_characters(text) if sys.stdout.isatty() else text
    sys.stdout.write(display_text if display_text.endswith("\n") else display_text + "\n")


def print_to_stderr(message: object) -> None:
    """Print `message` to stderr, with control characters escaped."""
    sys.stderr.write(escape_control_characters(str(message)) + "\n")


def print_warning(message: object) -> None:
    print_to_stderr(f"warning: {message}")


def report_error(error: SkillsdError, as_json: bool) -> int:
    """Print `error` to stderr, or to stdout if `as_json`, and return exit code 1."""
    if as_json:
        print_json({"error": error.to_json()})
    else:
        print_to_stderr(f"error: {error.message}")
    return 1


def print_table(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """Print `rows` as a table with `headings`, truncating the last column to the terminal's width.

    For a pipe, or for more than `_MAX_TABLE_ROWS` rows, print one tab-separated line per row.
    """
    lines = ["\t".join(map(_format_cell, row)) for row in rows]
    if not sys.stdout.isatty() or len(rows) > _MAX_TABLE_ROWS:
        sys.stdout.write("".join(line + "\n" for line in lines))
        return
    table = Table(box=None, pad_edge=False, expand=True, header_style="bold")
    for heading in headings[:-1]:
        table.add_column(heading, no_wrap=True, max_width=48)
    table.add_column(headings[-1], no_wrap=True, ratio=1)
    for line in lines:
        table.add_row(*map(Text, line.split("\t")))
    Console().print(table)


def _format_cell(text: str) -> str:
    return text if text.isprintable() else escape_control_characters(collapse_to_line(text))


def print_fields(fields: Iterable[tuple[str, str | Sequence[str]]]) -> None:
    """Print each label in `fields` beside its value or values, omitting empty fields."""
    for label, values in fields:
        text = values if isinstance(values, str) else "\n".join(values)
        for line in escape_control_characters(text).splitlines():
            sys.stdout.write(f"{label:<14}{line}\n")
            label = ""


def is_interactive() -> bool:
    """Return whether stdin and stderr are both terminals."""
    return sys.stdin is not None and sys.stdin.isatty() and sys.stderr.isatty()


def ask_question(question: Question) -> Answer:
    """Prompt the user with `question` and return the answer. Requires `is_interactive()`."""
    print_to_stderr(question.text)
    if question.kind == "trust":
        return "always" if click.confirm("Trust this project?", err=True) else "no"
    answer: Answer = click.prompt("Allow", "no", type=click.Choice(question.answers), err=True)
    return answer

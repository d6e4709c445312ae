"""Formats diagnostics as text, JSON, SARIF or GitHub annotations."""

import os
import re
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any
lazy from pathlib import Path
lazy from urllib.parse import quote

lazy from rich.cells import cell_len

from skillsd.format.diagnostics import LocatedDiagnostic
from skillsd.system.text import escape_control_characters
from skillsd.version import __version__
lazy from skillsd.lint.engine import get_rule_documentation

#: Called with `(text, colour_name)`. Returns the text, coloured if the output supports it.
type Colorizer = Callable[[str, str], str]
_COLOURS_BY_SEVERITY = {"error": "red", "warning": "yellow", "info": "blue"}


def format_display_path(path: str, start: str) -> str:
    """Return `path` relative to `start` if it is inside it, otherwise unchanged."""
    return path[len(start) + 1 :] if path.startswith(start + os.sep) else path


def format_json(diagnostics: list[LocatedDiagnostic], start: str) -> list[dict[str, object]]:
    """Return one JSON object per diagnostic, with paths relative to `start`."""
    return [
        {
            "path": format_display_path(diagnostic.path, start),
            "line": diagnostic.line,
            "column": diagnostic.column,
            "end_line": diagnostic.end_line,
            "end_column": diagnostic.end_column,
            "rule": diagnostic.rule,
            "severity": diagnostic.severity,
            "message": diagnostic.message,
            "fixable": diagnostic.fixable,
        }
        for diagnostic in diagnostics
    ]


def format_text(
    diagnostics: list[LocatedDiagnostic], start: str, colorize: Colorizer
) -> Iterator[str]:
    """Yield the output lines for `diagnostics`. Errors and warnings include a source excerpt."""
    for diagnostic in diagnostics:
        location = _escape_line(
            f"{format_display_path(diagnostic.path, start)}:{diagnostic.line}:{diagnostic.column}"
        )
        colour = _COLOURS_BY_SEVERITY[diagnostic.severity]
        label = colorize(f"{diagnostic.severity}[{diagnostic.rule}]", colour)
        yield f"{location}: {label} {_escape_line(diagnostic.message)}\n"
        if diagnostic.severity == "info" or not diagnostic.excerpt:
            continue
        offset = diagnostic.column - diagnostic.excerpt_column
        length = (
            diagnostic.end_column - diagnostic.column
            if diagnostic.end_line == diagnostic.line
            else len(diagnostic.excerpt)
        )
        carets = "^" * max(
            _measure_width(_escape_line(diagnostic.excerpt[offset : offset + length])), 1
        )
        ellipsis = "…" if diagnostic.excerpt_column > 1 else ""
        margin = " " * len(str(diagnostic.line))
        indent = " " * _measure_width(ellipsis + _escape_line(diagnostic.excerpt[:offset]))
        yield f"  {diagnostic.line} | {ellipsis}{_escape_line(diagnostic.excerpt)}\n"
        yield f"  {margin} | {indent}{colorize(carets, colour)}\n"
        if diagnostic.fix:
            fix_label = "--fix" if diagnostic.fixable else "help"
            yield f"  {margin} = {fix_label}: {_escape_line(diagnostic.fix)}\n"


def _escape_line(text: str) -> str:
    """Return `text` as a single line with its control characters escaped."""
    return (
        text
        if text.isprintable()
        else escape_control_characters(text).replace("\n", "\\n").replace("\t", " ")
    )


def _measure_width(text: str) -> int:
    """Return the width of `text` in terminal cells, importing rich only for non-ASCII text."""
    return len(text) if text.isascii() else cell_len(text)


def format_summary(diagnostics: list[LocatedDiagnostic], file_count: int, fixed_count: int) -> str:
    """Return the summary line: files checked, diagnostics by severity, and fix counts."""

    def format_count(count: int, noun: str) -> str:
        return f"{count:,} {noun}{'' if count == 1 or noun == 'info' else 's'}"

    counts = Counter[str](diagnostic.severity for diagnostic in diagnostics)
    totals = [format_count(count, name) for name in _COLOURS_BY_SEVERITY if (count := counts[name])]
    text = f"Checked {format_count(file_count, 'file')}: {', '.join(totals) or 'no findings'}."
    if fixed_count:
        text += f" Fixed {fixed_count:,}."
    if fixable_count := sum(diagnostic.fixable for diagnostic in diagnostics):
        text += f" `--fix` can repair {fixable_count:,}."
    return text


def format_github_annotations(diagnostics: list[LocatedDiagnostic], root: str) -> Iterator[str]:
    """Yield a GitHub workflow command per diagnostic. `root` must be the repository root."""

    def escape_value(text: str, extra_characters: str = "") -> str:
        for character in "%\r\n" + extra_characters:
            text = text.replace(character, f"%{ord(character):02X}")
        return escape_control_characters(text)

    for diagnostic in diagnostics:
        path = escape_value(format_display_path(diagnostic.path, root).replace(os.sep, "/"), ":,")
        location = f"file={path},line={diagnostic.line},endLine={diagnostic.end_line}"
        if diagnostic.line == diagnostic.end_line:
            location += f",col={diagnostic.column},endColumn={diagnostic.end_column}"
        level = "notice" if diagnostic.severity == "info" else diagnostic.severity
        yield f"::{level} {location},title={diagnostic.rule}::{escape_value(diagnostic.message)}\n"


def format_sarif(diagnostics: list[LocatedDiagnostic], root: str) -> dict[str, Any]:
    """Return `diagnostics` as a SARIF 2.1.0 log, with paths relative to `root`."""

    def build_artifact_location(path: str) -> dict[str, str]:
        if (relative_path := format_display_path(path, root)) == path:
            return {"uri": Path(path).as_uri()}
        return {"uri": quote(os.fsencode(relative_path.replace(os.sep, "/"))), "uriBaseId": "ROOT"}

    def escape_message(text: str) -> str:
        """Escape braces, which mark a SARIF placeholder, and brackets that would form a link."""
        text = re.sub(r"[{}]", r"\g<0>\g<0>", escape_control_characters(text))
        return re.sub(r"[\\\[\]]", r"\\\g<0>", text) if "](" in text else text

    def build_rule_descriptor(name: str) -> dict[str, Any]:
        summary, rationale = map(escape_message, get_rule_documentation(name))
        details = {"text": rationale or summary, "markdown": rationale or summary}
        # GitHub requires both descriptions, and limits each to 1,024 characters.
        description = " ".join(f"{summary} {rationale.partition('\n\n')[0]}".split())
        return {
            "id": name,
            "name": name,
            "shortDescription": {"text": summary},
            "fullDescription": {"text": description[:1024]},
            "help": details,
        }

    def build_result(diagnostic: LocatedDiagnostic) -> dict[str, Any]:
        region = {"startLine": diagnostic.line, "startColumn": diagnostic.column}
        region |= {"endLine": diagnostic.end_line, "endColumn": diagnostic.end_column}
        return {
            "ruleId": diagnostic.rule,
            "ruleIndex": rule_names.index(diagnostic.rule),
            "level": "note" if diagnostic.severity == "info" else diagnostic.severity,
            "message": {"text": escape_message(diagnostic.message)},
            "locations": [
                {
                    "physicalLocation": {
                        "artifactLocation": build_artifact_location(diagnostic.path),
                        "region": region,
                    }
                }
            ],
        }

    rule_names = sorted({diagnostic.rule for diagnostic in diagnostics})
    driver = {
        "name": "skillsd",
        "version": __version__,
        "rules": list(map(build_rule_descriptor, rule_names)),
    }
    run = {
        "tool": {"driver": driver},
        "originalUriBaseIds": {"ROOT": {"uri": Path(root).as_uri().rstrip("/") + "/"}},
        "columnKind": "unicodeCodePoints",
        "results": list(map(build_result, diagnostics)),
    }
    schema = "https://json.schemastore.org/sarif-2.1.0.json"
    return {"$schema": schema, "version": "2.1.0", "runs": [run]}

"""Rule and diagnostic types, shared by the linter and the security scanner."""

from collections.abc import Callable, Iterable, Iterator
from typing import Literal, NamedTuple

from skillsd.format.findings import Span

#: An `error` means that the skill will not do what its author wrote, or is dangerous.
Severity = Literal["error", "warning", "info"]

_EXCERPT_PREFIX_LENGTH = 60
_MAX_EXCERPT_LENGTH = 160


class Edit(NamedTuple):
    span: Span
    text: str


class Fix(NamedTuple):
    title: str
    edits: tuple[Edit, ...] = ()
    #: Whether `check --fix` applies it. A rule sets it on a fix that does not guess at intent, and
    #: `lint.fix_safety` clears it if the fix would change the file's behaviour.
    is_safe: bool = False
    #: A new name for the file, within its directory.
    file_name: str = ""


class Violation(NamedTuple):
    """A problem that a rule found at `span`. A `severity` of None selects the rule's default."""

    span: Span
    message: str
    severity: Severity | None = None
    fix: Fix | None = None


class Diagnostic(NamedTuple):
    """A violation with its rule name and severity. `span` is in character offsets."""

    span: Span
    rule: str
    severity: Severity
    message: str
    fix: Fix | None = None


class LocatedDiagnostic(NamedTuple):
    """A diagnostic in a file. Lines and character columns are 1-based; the end is exclusive."""

    path: str
    line: int
    column: int
    end_line: int
    end_column: int
    rule: str
    severity: Severity
    message: str
    #: The part of the first line to display, and the column at which it starts.
    excerpt: str = ""
    excerpt_column: int = 1
    #: The title of the fix, if there is one, and whether `--fix` applies it.
    fix: str = ""
    fixable: bool = False

    def to_finding_json(self) -> dict[str, object]:
        """Return the JSON form of a security finding, as `install` and `push` report it."""
        return {
            "path": self.path,
            "line": self.line,
            "column": self.column,
            "rule": self.rule,
            "severity": self.severity,
            "message": self.message,
            "excerpt": self.excerpt,
        }


def get_line_span(text: str, offset: int) -> Span:
    """Return the span of the line that contains `offset`, without its line feed."""
    end = text.find("\n", offset)
    return text.rfind("\n", 0, offset) + 1, len(text) if end < 0 else end


def locate_diagnostics(
    path: str, text: str, diagnostics: Iterable[Diagnostic], *, match_only: bool = False
) -> list[LocatedDiagnostic]:
    """Convert offsets in `text` to lines and columns, in time linear in `text` and the spans.

    The excerpt is the surrounding part of the line or, with `match_only`, the matched text.
    """
    results, line, line_start, offset = [], 1, 0, 0
    for diagnostic in sorted(diagnostics, key=lambda item: (item.span, item.rule)):
        (start, end), fix = diagnostic.span, diagnostic.fix
        line += text.count("\n", offset, start)
        line_start, offset = max(line_start, text.rfind("\n", offset, start) + 1), start
        end_line_start = max(line_start, text.rfind("\n", start, end) + 1)
        if match_only:
            excerpt_start = start
            excerpt = text[start : min(end, start + _MAX_EXCERPT_LENGTH)].strip()
        else:
            excerpt_start = max(line_start, start - _EXCERPT_PREFIX_LENGTH)
            excerpt = text[excerpt_start : excerpt_start + _MAX_EXCERPT_LENGTH].partition("\n")[0]
        results.append(
            LocatedDiagnostic(
                path,
                line,
                start - line_start + 1,
                line + text.count("\n", start, end),
                end - end_line_start + 1,
                diagnostic.rule,
                diagnostic.severity,
                diagnostic.message,
                excerpt,
                excerpt_start - line_start + 1,
                fix.title if fix else "",
                bool(fix and fix.is_safe),
            )
        )
    return results


class LintRule[Input, Prefilter](NamedTuple):
    """A named check with its default severity."""

    name: str
    severity: Severity
    #: An inexpensive condition that must be true for `find_violations` to be called.
    prefilter: Prefilter
    find_violations: Callable[[Input], Iterator[Violation]]

    def create_diagnostic(self, violation: Violation) -> Diagnostic:
        return Diagnostic(
            violation.span,
            self.name,
            violation.severity or self.severity,
            violation.message,
            violation.fix,
        )


def define_rule[Input, Prefilter](
    name: str, severity: Severity, prefilter: Prefilter
) -> Callable[[Callable[[Input], Iterator[Violation]]], LintRule[Input, Prefilter]]:
    """Return a decorator that turns a function into the rule with the public name `name`.

    The docstring is published in docs/reference/rules.md: one line on what it finds, then why that
    matters, then an example indented by four spaces.
    """
    return lambda find_violations: LintRule(name, severity, prefilter, find_violations)

"""The parsed file that file rules receive, and helpers for their messages and fixes."""

import re
from collections.abc import Iterator

from skillsd.catalog.skill import Skill
from skillsd.format.diagnostics import Edit, Fix, LintRule, Violation
from skillsd.format.findings import Span
from skillsd.lint.known_names import FileKind
from skillsd.lint.prefilters import FileFeature
lazy from skillsd.format.document import Document

_LINE_CONTEXT_LENGTH = 200


class FileContext:
    """A parsed skill, command or agent file, with span lookups for the rules."""

    def __init__(
        self, document: Document, skill: Skill, kind: FileKind, *, has_bom: bool, has_crlf: bool
    ) -> None:
        self.document, self.text = document, document.text
        #: For an agent file, a placeholder with its name and path.
        self.skill, self.kind = skill, kind
        #: Encoding details of the raw file, which parsing removes from `document`.
        self.has_bom, self.has_crlf = has_bom, has_crlf

    @property
    def first_line_span(self) -> Span:
        """The span of the first line, where file-level violations are reported."""
        end = self.text.find("\n", 0, _LINE_CONTEXT_LENGTH)
        return 0, min(len(self.text), _LINE_CONTEXT_LENGTH) if end < 0 else end

    def get_value_span(self, field: str) -> Span:
        """Return the span of the value of `field`, else of its key, else of the first line."""
        entry = self.document.get_entry(field)
        if entry is None:
            return self.first_line_span
        start, end = entry.value_span
        end = start + len(self.text[start:end].rstrip())
        return (start, end) if end > start else entry.key_span

    def iter_list_items(self, field: str) -> Iterator[tuple[str, Span]]:
        """Yield each item of the list `field` with its span.

        An item that YAML decoding has changed gets the span of the enclosing list.
        """
        value_span = self.get_value_span(field)
        offset = value_span[0]
        for item in self.document.get_list(field):
            start = self.text.find(item, offset, value_span[1])
            if start >= 0:
                offset = start + len(item)
            yield item, (start, offset) if start >= 0 else value_span

    def find_span_in_value(self, field: str, substring: str) -> Span:
        """Return the span of the first `substring` in the value of `field`, else of the value."""
        value_span = self.get_value_span(field)
        start = self.text.find(substring, *value_span) if substring else -1
        return value_span if start < 0 else (start, start + len(substring))

    def get_line_context(self, span: Span) -> tuple[str, str]:
        """Return the text before and after `span` on its line, each bounded in length."""
        before = self.text[max(span[0] - _LINE_CONTEXT_LENGTH, 0) : span[0]].rpartition("\n")[2]
        return before, self.text[span[1] : span[1] + _LINE_CONTEXT_LENGTH].partition("\n")[0]

    def is_in_fence(self, offset: int) -> bool:
        # A prefilter only: `Markup` decides. Most offsets precede the first fence marker, and
        # skipping its parse saves about 25% of the CPU time on generated skills.
        if offset < _LINE_CONTEXT_LENGTH * 10:
            prefix = self.text[:offset]
            if "```" not in prefix and "~~~" not in prefix:
                return False
        return self.document.body.markup.is_in_fence(offset)

    def is_in_code(self, offset: int) -> bool:
        """Return whether `offset` is in a code span or a fenced block."""
        if "`" in self.get_line_context((offset, offset))[0]:
            return self.document.body.markup.is_in_code(offset)
        return self.is_in_fence(offset)

    def iter_parser_violations(self, *kinds: str) -> Iterator[Violation]:
        """Return an iterator of the parser's findings of `kinds`, as violations."""
        return (
            Violation(finding.span, finding.message)
            for finding in self.document.findings
            if finding.kind in kinds
        )

    def build_exact_replacement_fix(
        self, span: Span, old_text: str, new_text: str, *, is_safe: bool = False
    ) -> Fix | None:
        """Return a fix that writes `new_text` at `span` if `old_text` is there, otherwise None."""
        return (
            build_replacement_fix(span, new_text, is_safe=is_safe)
            if self.text[span[0] : span[1]] == old_text
            else None
        )


FileRule = LintRule[FileContext, set[FileFeature]]


def build_replacement_fix(span: Span, text: str, *, is_safe: bool = False) -> Fix:
    return Fix(f"Change to `{text}`", (Edit(span, text),), is_safe)


def format_correction_hint(suggestion: str | None) -> str:
    return f" Did you mean `{suggestion}`?" if suggestion else ""


def abbreviate_text(text: str, width: int = 60) -> str:
    """Collapse the whitespace in `text` and truncate it to `width` characters for a message."""
    text = re.sub(r"\s+", " ", text[: width * 4]).strip()
    return text if len(text) <= width else text[: width - 1] + "…"

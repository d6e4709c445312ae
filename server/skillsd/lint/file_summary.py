"""The data about a file that workspace rules need, in serializable types for caching."""

from typing import Any, NamedTuple

from skillsd.format.diagnostics import Diagnostic
from skillsd.format.findings import Span

#: A `ReferenceKind` value, the referenced name or path, and its start and end offsets.
type RawReference = tuple[str, str, int, int]
#: The start and end offsets of a range, and the rules suppressed in it. An empty tuple means all.
type Suppression = tuple[int, int, tuple[str, ...]]


class FileSummary(NamedTuple):
    """A file's references, suppressions, and the spans of its `name` and `description`."""

    references: list[RawReference]
    name_span: Span
    description_span: Span
    suppressions: list[Suppression]

    def to_tuple(self) -> tuple[Any, ...]:
        """Return the fields as built-in types, because `marshal` rejects their subclasses."""
        references = [(str(kind), value, start, end) for kind, value, start, end in self.references]
        return tuple(self._replace(references=references))


def is_diagnostic_suppressed(diagnostic: Diagnostic, suppressions: list[Suppression]) -> bool:
    """Return whether one of `suppressions` covers the start and the rule of `diagnostic`."""
    return any(
        start <= diagnostic.span[0] <= end and (not rules or diagnostic.rule in rules)
        for start, end, rules in suppressions
    )

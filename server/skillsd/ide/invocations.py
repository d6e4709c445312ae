"""Finds `/name args` in prose, and the skills that match a partial name."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from itertools import accumulate, islice
from typing import NamedTuple

from skillsd.catalog.catalog import Catalog
from skillsd.catalog.skill import Skill
from skillsd.catalog.snapshot import Snapshot
from skillsd.format.diagnostics import get_line_span
from skillsd.format.document import Document
from skillsd.format.findings import Span
from skillsd.format.markdown import contains_offset
from skillsd.format.names import normalize_skill_name

_SLASH_WORD_PATTERN = re.compile(r"/(?<!\S/)(\S{0,300})")
_LINE_PREFIX_PATTERN = re.compile(r"(?:[ \t>]|[-*+] |\d+[.)] )*+")
# The maximum number of skills examined per keystroke, including those the user may not invoke.
_CANDIDATE_LIMIT = 2000


class Invocation(NamedTuple):
    skill: Skill
    #: From the slash to the end of the name.
    name_span: Span
    #: From the slash to the end of the arguments, which take the rest of the line.
    span: Span
    is_line_start: bool


def find_prose_start(text: str, line_start: int) -> int:
    """Return the offset after the indentation, quote and list markers at `line_start`."""
    match = _LINE_PREFIX_PATTERN.match(text, line_start)
    return match.end() if match else line_start


def is_in_prose(document: Document, offset: int) -> bool:
    """Return whether `offset` is in the body of `document`, outside code and commands."""
    body = document.body
    return offset >= document.body_start and not (
        body.markup.is_in_code(offset) or contains_offset(body.command_spans, offset)
    )


def iter_invocations(
    snapshot: Snapshot, document: Document, search_span: Span
) -> Iterator[Invocation]:
    """Yield each `/name` of a known skill in the prose of `document` within `search_span`."""
    text, catalog = document.text, snapshot.catalog
    line_span = (-1, -1)
    for match in _SLASH_WORD_PATTERN.finditer(text, *search_span):
        start, name = match.start(), match[1]
        skill = catalog.find_skill(name) or catalog.find_skill(name := name.rstrip(".,;:!?)"))
        if skill is None or not is_in_prose(document, start):
            continue
        if start > line_span[1]:
            line_span = get_line_span(text, start)
            prose_start, prose_end = (
                find_prose_start(text, line_span[0]),
                line_span[0] + len(text[slice(*line_span)].rstrip()),
            )
        name_end = start + 1 + len(name)
        end = prose_end if name_end == match.end() else name_end
        yield Invocation(skill, (start, name_end), (start, end), start == prose_start)


def find_invocation(snapshot: Snapshot, document: Document, offset: int) -> Invocation | None:
    """Return the invocation that applies at `offset`, or None.

    An invocation at the start of the line takes precedence, since the rest of the line is its
    arguments. Otherwise return the last on the line that starts at or before `offset`.
    """
    nearest_invocation = None
    for invocation in iter_invocations(snapshot, document, get_line_span(document.text, offset)):
        if invocation.is_line_start:
            return invocation
        if invocation.span[0] <= offset:
            nearest_invocation = invocation
    return nearest_invocation


def find_partial_name(document: Document, offset: int) -> Span | None:
    """Return the span of the `/word` at `offset`, or None if it is in a path or not in prose."""
    text = document.text
    start, end = get_line_span(text, offset)
    for match in _SLASH_WORD_PATTERN.finditer(
        text, max(start, offset - 301), min(end, offset + 301)
    ):
        if match.start() < offset <= match.end() and "/" not in text[offset : match.end()]:
            return match.span() if is_in_prose(document, match.start()) else None
    return None


class _SkillNameIndex:
    """A catalog's skill names, indexed for case-insensitive prefix and substring search."""

    def __init__(self, catalog: Catalog) -> None:
        self.names = sorted(catalog.skills, key=str.lower)
        self.lowercase_names = [name.lower() for name in self.names]
        self.joined_names = "\n".join(self.lowercase_names)
        self.name_offsets = [0, *accumulate(len(name) + 1 for name in self.lowercase_names)]

    def iter_matching_names(self, query: str) -> Iterator[str]:
        """Yield the names that start with the lower-case `query`, then those that contain it."""
        for index in range(bisect_left(self.lowercase_names, query), len(self.names)):
            if not self.lowercase_names[index].startswith(query):
                break
            yield self.names[index]
        offset = -1 if not query or "/" in query else self.joined_names.find(query)
        while offset >= 0:
            index = bisect_right(self.name_offsets, offset) - 1
            if offset != self.name_offsets[index]:
                yield self.names[index]
            offset = self.joined_names.find(query, self.name_offsets[index + 1])


def list_skill_candidates(snapshot: Snapshot, query: str, limit: int) -> list[Skill]:
    """Return up to `limit` user-invocable skills whose names match `query`.

    Only the skills that are examined are read from disk.
    """
    catalog = snapshot.catalog
    names = islice(
        catalog.get_derived_value(_SkillNameIndex).iter_matching_names(
            normalize_skill_name(query).lower()
        ),
        _CANDIDATE_LIMIT,
    )
    skills = map(catalog.skills.__getitem__, names)
    return list(
        islice((skill for skill in skills if snapshot.get_denial(skill, "user") is None), limit)
    )

"""Linear-time scanner for the code fences, code spans and shell commands in a skill body."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from skillsd.format.findings import Span

_FENCE_MARKER_PATTERN = re.compile(r"```|~~~")
_BACKTICK_MARKER_PATTERN = re.compile("```")
_FENCE_LINE_PATTERN = re.compile(r"((?:[ \t>]|[-*+] |\d{1,9}[.)] )*+)(`{3,}+|~{3,}+)(.*)")
_BACKTICK_RUN_PATTERN = re.compile(r"`+")
# A code span cannot cross a blank line or continue into a list item, heading, row or command line.
_BLOCK_BREAK_PATTERN = re.compile(r"\n(?=[ \t]*+(?:\n|[-*+] |\d{1,9}[.)] |#{1,6} |\||!`))")
_BLANK_LINE_PATTERN = re.compile(r"\n[ \t]*+\n")


class Fence(NamedTuple):
    span: Span
    content_span: Span
    info: str


class CommandLocation(NamedTuple):
    """A command's position: its output replaces `span`, and `source` spans the shell text."""

    span: Span
    source: Span
    #: The indentation to remove from each line of a command block; None for an inline command.
    indent: int | None


def contains_offset(spans: list[Span], offset: int) -> bool:
    """Return whether one of `spans`, which must be sorted and disjoint, contains `offset`."""
    index = bisect_right(spans, (offset, 1 << 62)) - 1
    return index >= 0 and offset < spans[index][1]


class MarkdownStructure:
    """The Markdown elements of a body, computed lazily because most bodies need none."""

    def __init__(self, text: str, start: int) -> None:
        self._text, self._start = text, start
        self._inline_cache: dict[Span, tuple[list[Span], list[CommandLocation]]] = {}

    @property
    def fences(self) -> list[Fence]:
        """The fenced code blocks, excluding command blocks."""
        return self._blocks[0]

    @cached_property
    def code_spans(self) -> list[Span]:
        return [span for region in self._regions for span in self._get_inline_elements(region)[0]]

    @cached_property
    def commands(self) -> list[CommandLocation]:
        text = self._text
        commands = list(self._blocks[1]) if "```!" in text else []
        if "!`" in text:
            for region in self._regions:
                if text.find("!`", *region) >= 0:
                    commands += self._get_inline_elements(region)[1]
        return sorted(commands)

    @cached_property
    def _fence_spans(self) -> list[Span]:
        return [fence.span for fence in self.fences]

    def is_in_fence(self, offset: int) -> bool:
        return contains_offset(self._fence_spans, offset)

    def is_in_code(self, offset: int) -> bool:
        """Return whether `offset` is inside a fenced code block or a code span."""
        if self.is_in_fence(offset):
            return True
        index = bisect_right(self._regions, (offset, 1 << 62)) - 1
        return index >= 0 and contains_offset(
            self._get_inline_elements(self._regions[index])[0], offset
        )

    def _iter_fence_lines(self) -> Iterator[re.Match[str]]:
        text, offset = self._text, self._start
        # Searching for a literal is much faster than searching for an alternation.
        marker_pattern = _FENCE_MARKER_PATTERN if "~~~" in text else _BACKTICK_MARKER_PATTERN
        while marker := marker_pattern.search(text, offset):
            if line := _FENCE_LINE_PATTERN.match(text, text.rfind("\n", 0, marker.start()) + 1):
                yield line
            offset = text.find("\n", marker.end()) + 1 or len(text)

    @cached_property
    def _blocks(self) -> tuple[list[Fence], list[CommandLocation]]:
        """The fenced code blocks and the command blocks."""
        fences: list[Fence] = []
        commands: list[CommandLocation] = []
        lines, text_length = self._iter_fence_lines(), len(self._text)
        for opening in lines:
            prefix, marker, info = opening.groups()
            is_command = marker == "```" and info.startswith("!")
            if is_command and (stripped_info := info.rstrip()).endswith("```"):
                end = opening.start(3) + len(stripped_info)
                source = (opening.start(3) + 1, end - 3)
                commands.append(CommandLocation((opening.start(2), end), source, 0))
                continue
            if marker[0] == "`" and "`" in info and not is_command:
                continue
            closing = next((line for line in lines if _is_closing_fence(line, marker)), None)
            span = (opening.start(2), closing.end(2) if closing else text_length)
            content_end = closing.start() if closing else text_length
            if is_command and closing:
                source = (
                    opening.start(3) + 1 if info[1:].strip() else opening.end() + 1,
                    content_end,
                )
                commands.append(CommandLocation(span, source, len(prefix)))
            else:
                fences.append(
                    Fence(span, (min(opening.end() + 1, text_length), content_end), info.strip())
                )
        return fences, commands

    @cached_property
    def _regions(self) -> list[Span]:
        """The spans of text between consecutive fence lines and command blocks."""
        fences, command_blocks = self._blocks
        excluded_spans = [block.span for block in command_blocks]
        for fence in fences:
            excluded_spans += [
                (fence.span[0], fence.content_span[0]),
                (fence.content_span[1], fence.span[1]),
            ]
        boundaries = [
            self._start,
            *(boundary for span in sorted(excluded_spans) for boundary in span),
            len(self._text),
        ]
        return list(zip(boundaries[::2], boundaries[1::2], strict=True))

    def _get_inline_elements(self, region: Span) -> tuple[list[Span], list[CommandLocation]]:
        """Return the code spans and inline commands in `region`, scanning it at most once."""
        if region not in self._inline_cache:
            elements: tuple[list[Span], list[CommandLocation]] = ([], [])
            self._scan_region(*region, *elements)
            self._inline_cache[region] = elements
        return self._inline_cache[region]

    def _scan_region(
        self, start: int, end: int, code_spans: list[Span], commands: list[CommandLocation]
    ) -> None:
        """Append the elements between `start` and `end` to `code_spans` and `commands`."""
        text = self._text
        backtick_runs = [run.span() for run in _BACKTICK_RUN_PATTERN.finditer(text, start, end)]
        if not backtick_runs:
            return
        break_offsets = [
            match.start() for match in _BLOCK_BREAK_PATTERN.finditer(text, start, end)
        ] + [end]
        starts_by_length: dict[int, list[int]] = defaultdict(list)
        for run_start, run_end in backtick_runs:
            starts_by_length[run_end - run_start].append(run_start)
        resume_offset = start
        for run_start, run_end in backtick_runs:
            if run_start < resume_offset:
                continue
            if run_end - run_start == 1 and self._is_command_prefix(run_start - 1):
                closing_offset = text.find("`", run_end, end)
                if closing_offset > 0 and text[run_end:closing_offset].strip():
                    if not _BLANK_LINE_PATTERN.search(text, run_end, closing_offset):
                        commands.append(
                            CommandLocation(
                                (run_start - 1, closing_offset + 1), (run_end, closing_offset), None
                            )
                        )
                        resume_offset = closing_offset + 1
                    continue
            if text[run_start - 1 : run_start] == "\\":
                continue
            same_length_starts = starts_by_length[run_end - run_start]
            next_index = bisect_right(same_length_starts, run_start)
            if (
                next_index < len(same_length_starts)
                and same_length_starts[next_index]
                < break_offsets[bisect_right(break_offsets, run_start)]
            ):
                resume_offset = same_length_starts[next_index] + run_end - run_start
                code_spans.append((run_start, resume_offset))

    def _is_command_prefix(self, offset: int) -> bool:
        """Return whether `offset` is a `!` in the body, after whitespace or at the text's start."""
        text = self._text
        return (
            offset >= self._start
            and text[offset] == "!"
            and (offset == 0 or text[offset - 1].isspace())
        )


def _is_closing_fence(line: re.Match[str], marker: str) -> bool:
    return line[2].startswith(marker) and not line[3].strip() and not line[1].strip(" \t>")

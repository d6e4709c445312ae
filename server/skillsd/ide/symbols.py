"""Computes a file's links, outline, semantic tokens and token cost."""

import os
import re
from collections.abc import Iterator
from itertools import islice
from typing import Literal, NamedTuple

from skillsd.format.findings import Span
from skillsd.format.markdown import contains_offset
from skillsd.lint.file_context import FileContext, abbreviate_text
from skillsd.lint.reference_extraction import extract_references
from skillsd.lint.rules.references import resolve_target_path
from skillsd.lint.workspace_context import WorkspaceContext
from skillsd.system.text import estimate_tokens

_HEADING_PATTERN = re.compile(r"^(#{1,6})[ \t]++(\S.*)", re.M)
_SYMBOL_LIMIT = 2000
TokenType = Literal["parameter", "variable", "macro"]


class Link(NamedTuple):
    span: Span
    #: The kind of reference, such as `agent` or `skill`.
    kind: str
    path: str


class Symbol(NamedTuple):
    name: str
    kind: Literal["field", "heading", "command"]
    detail: str
    span: Span
    name_span: Span
    children: list[Symbol]


def iter_links(file_context: FileContext, workspace_context: WorkspaceContext) -> Iterator[Link]:
    """Yield a link for each reference in `file_context` whose target exists."""
    plugin = file_context.skill.location.plugin
    for kind, value, start, end in extract_references(file_context):
        if kind == "agent":
            qualified_name = f"{plugin.name}:{value}" if plugin else value
            path = workspace_context.agent_paths_by_name.get(
                value
            ) or workspace_context.agent_paths_by_name.get(qualified_name)
        elif kind in ("skill", "probable-skill", "maybe-skill", "preload"):
            skill = workspace_context.find_skill(value)
            path = skill.path if skill else None
        elif kind in ("glob", "program", "attachment"):
            path = None  # The last two repeat the span of a file reference, or need the project.
        else:
            path = resolve_target_path(value, file_context.skill)
        if path and os.path.exists(path):
            yield Link((start, end), kind, os.path.normpath(path))


def find_argument_spans(file_context: FileContext, offset: int) -> list[Span]:
    """Return the declaration span, then the use spans, of the named argument at `offset`.

    The list is empty if there is no named argument at `offset`.
    """
    for name, declaration_span in file_context.iter_list_items("arguments"):
        placeholders = (
            placeholder
            for placeholder in file_context.document.body.placeholders
            if placeholder.kind == "named"
        )
        spans = [
            declaration_span,
            *(
                (placeholder.span[0] + 1, placeholder.span[1])
                for placeholder in placeholders
                if placeholder.name == name
            ),
        ]
        if declaration_span[1] - declaration_span[0] == len(name) and any(
            start - 1 <= offset <= end for start, end in spans
        ):
            return spans
    return []


def build_outline(file_context: FileContext) -> list[Symbol]:
    """Return the field symbols, then the headings with their subheadings and commands nested."""
    document, text = file_context.document, file_context.text
    root_symbols = [
        Symbol(
            entry.key.strip() or '""',
            "field",
            abbreviate_text(entry.value) if isinstance(entry.value, str) else "",
            (entry.key_span[0], max(entry.key_span[1], entry.value_span[1])),
            entry.key_span,
            [],
        )
        for entry in document.entries
    ]
    headings = (
        match
        for match in _HEADING_PATTERN.finditer(text, document.body_start)
        if _is_heading(file_context, match)
    )
    parts = [(match.span(), len(match[1]), match[2]) for match in islice(headings, _SYMBOL_LIMIT)]
    commands = document.body.commands[:_SYMBOL_LIMIT] if file_context.kind != "agent" else []
    # Level 7 nests a command under a heading of any level.
    parts += [(command.span, 7, command.source) for command in commands]
    parts.sort()
    end_offsets, next_start_by_level = [], dict.fromkeys(range(1, 8), len(text))
    for span, level, _ in reversed(parts):
        end_offsets.append(span[1] if level == 7 else next_start_by_level[level])
        next_start_by_level.update(dict.fromkeys(range(level, 8), span[0]))
    ancestors = [(0, root_symbols)]
    for (span, level, name), end in zip(parts, reversed(end_offsets), strict=True):
        while ancestors[-1][0] >= level:
            ancestors.pop()
        kind: Literal["command", "heading"] = "command" if level == 7 else "heading"
        symbol = Symbol(
            abbreviate_text(name) or "!", kind, "", (span[0], max(end, span[1])), span, []
        )
        ancestors[-1][1].append(symbol)
        ancestors.append((level, symbol.children))
    return root_symbols


def _is_heading(file_context: FileContext, match: re.Match[str]) -> bool:
    is_in_command = contains_offset(file_context.document.body.command_spans, match.start())
    return not is_in_command and not file_context.is_in_fence(match.start())


def compute_tokens(file_context: FileContext) -> list[tuple[Span, TokenType]]:
    """Return the semantic tokens of the active placeholders and commands, sorted by offset.

    No token overlaps another or spans a line break.
    """
    if file_context.kind == "agent":
        return []
    body = file_context.document.body
    tokens: list[tuple[Span, TokenType]] = [
        (placeholder.span, "variable" if placeholder.kind == "variable" else "parameter")
        for placeholder in body.placeholders
    ]
    for command in body.commands:
        offset = command.span[0]
        placeholder_spans = [part.span for part in command.parts if not isinstance(part, str)]
        for start, end in (*placeholder_spans, (command.span[1], 0)):
            lines = re.compile(r".+").finditer(file_context.text, offset, start)
            tokens += [(line.span(), "macro") for line in lines]
            offset = end
    return sorted(tokens)


def format_token_cost(file_context: FileContext) -> str:
    """Return the estimated token counts of the skill's body and of its listing entry."""
    metadata, body_token_count = (
        file_context.document.metadata,
        estimate_tokens(file_context.document.body_text),
    )
    text = f"About {body_token_count:,} tokens when used"
    if not metadata.model_invocable:
        return text
    listing_token_count = estimate_tokens(f"{file_context.skill.name} {metadata.model_description}")
    return f"{text}, {listing_token_count:,} in every prompt"

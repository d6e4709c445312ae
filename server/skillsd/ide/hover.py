"""Computes the hover text at an offset in a skill, command or agent file."""

import os
from collections.abc import Iterator
from typing import NamedTuple

from skillsd.catalog.skill import read_document
from skillsd.format.body import VARIABLE_NAMES, Placeholder
from skillsd.format.fields import Field, fold_key
from skillsd.format.findings import Span
from skillsd.ide.symbols import Link, iter_links
from skillsd.lint.command_permissions import find_permission_blocker
from skillsd.lint.file_context import FileContext
from skillsd.lint.known_names import (
    AGENT_DESCRIPTIONS,
    FIELDS_BY_FILE_KIND,
    SHAPE_DESCRIPTIONS,
    TOOL_DESCRIPTIONS,
)
from skillsd.lint.rules.fields import get_canonical_tool_name
from skillsd.lint.workspace_context import WorkspaceContext
from skillsd.render.substitution import build_skill_variables
from skillsd.system.files import format_byte_size

_LITERAL_DESCRIPTIONS = {
    "escaped": "Literal text: escaped by the preceding backslash, which is removed.",
    "price": "Literal text: parsed as a price.",
    "awk": "Literal text: a field in an awk program.",
    "multi-digit": "Literal text: `$N` accepts one digit. Use `$ARGUMENTS[N]` for a later index.",
    "capital-prefix": (
        "Literal text: preceded by one or two capital letters. Use `$ARGUMENTS[N]` for an argument."
    ),
    "not-positional": (
        "Literal text: this skill declares no arguments. Add `argument-hint` to declare them."
    ),
}


class HoverResult(NamedTuple):
    span: Span
    #: Trusted Markdown that skillsd generates.
    markdown: str
    #: Paths and text from skill or agent files, which must be displayed as plain text.
    untrusted_text: str = ""


def compute_hover(
    file_context: FileContext, offset: int, workspace_context: WorkspaceContext
) -> HoverResult | None:
    """Return the hover of the smallest element that contains `offset`, or None."""
    results = [
        result
        for result in (
            *_iter_frontmatter_hovers(file_context),
            *_iter_body_hovers(file_context, offset, workspace_context),
        )
        if result.span[0] <= offset <= result.span[1]
    ]
    for link in iter_links(file_context, workspace_context):
        if link.span[0] <= offset <= link.span[1] and not link.kind.endswith("skill"):
            results.insert(0, _describe_link(link))
    return min(results, key=lambda result: result.span[1] - result.span[0], default=None)


def _describe_field(field: Field) -> str:
    values = (
        ", ".join(f"`{value}`" for value in field.values) or SHAPE_DESCRIPTIONS[field.value_type]
    )
    return f"`{field.name}`: {values}\n\n{field.summary}"


def _iter_frontmatter_hovers(file_context: FileContext) -> Iterator[HoverResult]:
    for entry in file_context.document.entries:
        field = FIELDS_BY_FILE_KIND[file_context.kind].get(fold_key(entry.key))
        if field is None:
            yield HoverResult(
                entry.key_span, "Unknown field. The key is preserved and has no effect."
            )
            continue
        yield HoverResult(entry.key_span, _describe_field(field))
        if field.value_type == "tools":
            for rule_text, span in file_context.iter_list_items(field.name):
                description = TOOL_DESCRIPTIONS.get(get_canonical_tool_name(rule_text) or "", "")
                yield HoverResult(span, f"{description}\n\n{field.summary}".lstrip())
        elif field.name == "agent" and str(entry.value) in AGENT_DESCRIPTIONS:
            yield HoverResult(entry.value_span, AGENT_DESCRIPTIONS[str(entry.value)])
        elif field.name == "arguments":
            for index, (_, span) in enumerate(file_context.iter_list_items(field.name)):
                yield HoverResult(span, f"Names argument {index + 1}, which is also `${index}`.")
        elif field.value_type != "prose":
            yield HoverResult(entry.value_span, _describe_field(field))


def _iter_body_hovers(
    file_context: FileContext, offset: int, workspace_context: WorkspaceContext
) -> Iterator[HoverResult]:
    document = file_context.document
    if file_context.kind == "agent":
        return
    for placeholder in document.body.placeholders:
        if placeholder.span[0] <= offset <= placeholder.span[1]:
            yield _describe_placeholder(placeholder, file_context, workspace_context)
    yield from (
        HoverResult(span, _LITERAL_DESCRIPTIONS[reason]) for reason, span in document.body.literals
    )
    for command in document.body.commands:
        if command.span[0] <= offset <= command.span[1]:
            tool_lists = (document.get_list(name) for name in ("allowed-tools", "disallowed-tools"))
            blocker = find_permission_blocker(command.parts, *tool_lists)
            text = (
                "Runs in the start directory before the model receives the skill, and is replaced "
                "by its output."
            )
            verdict = (
                f"The command does not run without approval: {blocker.reason}." if blocker else ""
            )
            yield HoverResult(
                command.span,
                text,
                verdict or "In a trusted project, the command runs without approval.",
            )


def _describe_placeholder(
    placeholder: Placeholder, file_context: FileContext, workspace_context: WorkspaceContext
) -> HoverResult:
    kind, span = placeholder.kind, placeholder.span
    if kind == "all":
        return HoverResult(span, "All text after the skill name, trimmed.")
    if kind == "variable":
        value = build_skill_variables(file_context.skill, workspace_context.project.start, "").get(
            placeholder.name, ""
        )
        description = VARIABLE_NAMES.get(placeholder.name, "An option of the plugin.")
        return HoverResult(span, description, value)
    fallback = "is empty" if kind == "named" else "is left unchanged"
    text = (
        f"Argument {placeholder.position + 1} (indexes start at `$0`). "
        f"If the argument is omitted, the placeholder {fallback}."
    )
    return HoverResult(span, text)


def _describe_link(link: Link) -> HoverResult:
    if link.kind in ("agent", "preload"):
        description = (
            "An agent." if link.kind == "agent" else "A skill, loaded when the agent starts."
        )
        return HoverResult(
            link.span, description, f"{read_document(link.path).metadata.description} ({link.path})"
        )
    if os.path.isdir(link.path):
        return HoverResult(link.span, "A directory.", link.path)
    size = format_byte_size(os.path.getsize(link.path))
    return HoverResult(link.span, f"A file of {size}, read only if the model needs it.", link.path)

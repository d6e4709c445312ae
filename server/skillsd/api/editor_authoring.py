"""Completion, hover, links and symbols in an open skill, command or agent file."""

import os
from collections.abc import Iterable
from typing import NamedTuple

from skillsd.api.editor import EditorDocument, EditorWorkspace
from skillsd.api.editor_analysis import build_file_context, resolve_document_source
from skillsd.catalog.skill import Actor
from skillsd.format.findings import Span
from skillsd.format.names import parse_skill_name
from skillsd.lint.file_context import FileContext
from skillsd.lint.workspace_context import WorkspaceContext
from skillsd.system.text import collapse_to_line, escape_control_characters, escape_markdown
lazy from skillsd.ide import completion, symbols
lazy from skillsd.ide.hover import compute_hover
lazy from skillsd.ide.symbols import Link, Symbol, TokenType, find_argument_spans

__all__ = [
    "AGENT_SCOPE",
    "CompletionItem",
    "CompletionList",
    "CostSummary",
    "Link",
    "Symbol",
    "WorkspaceSymbol",
    "describe_element",
    "find_argument_declaration",
    "list_completions",
    "list_links",
    "list_symbols",
    "list_tokens",
    "search_workspace_symbols",
    "summarize_cost",
]

#: The `WorkspaceSymbol.scope` of an agent.
AGENT_SCOPE = "agent file"
_WORKSPACE_SYMBOL_LIMIT = 500


class CompletionItem(NamedTuple):
    """One completion. `label` and `documentation` are escaped for display."""

    label: str
    new_text: str
    documentation: str


class CompletionList(NamedTuple):
    """The texts that can replace `span`, best first."""

    span: Span
    #: `key`, `value`, `tool`, `placeholder` or `file`.
    role: str
    items: list[CompletionItem]
    is_truncated: bool


class WorkspaceSymbol(NamedTuple):
    """A skill or an agent."""

    name: str
    scope: str
    path: str


class CostSummary(NamedTuple):
    """The estimated token cost of a skill, for display at `span`."""

    span: Span
    text: str
    skill_name: str
    #: The actor who can preview the skill, or None if it is not loaded under `skill_name`.
    preview_actor: Actor | None
    #: Whether the skill has a directory of evaluation cases.
    has_cases: bool


def _load_contexts(
    workspace: EditorWorkspace, document: EditorDocument
) -> tuple[FileContext, WorkspaceContext]:
    source = resolve_document_source(workspace, document)
    return build_file_context(document, source), source.workspace_context


def _format_documentation(markdown: str, untrusted_text: str, as_markdown: bool) -> str:
    """Join trusted `markdown` with `untrusted_text`, which is escaped."""
    escape_text = escape_markdown if as_markdown else escape_control_characters
    return f"{markdown}\n\n{escape_text(collapse_to_line(untrusted_text, 1000))}".strip()


def list_completions(
    workspace: EditorWorkspace, document: EditorDocument, offset: int, *, as_markdown: bool
) -> CompletionList | None:
    """Return the keys, values, tools, placeholders or files that can be typed at `offset`."""
    file_context, workspace_context = _load_contexts(workspace, document)
    result = completion.compute_completions(file_context, offset, workspace_context)
    if result is None:
        return None
    items = []
    for label, new_text, detail, is_trusted in result.candidates:
        markdown, untrusted_text = (detail, "") if is_trusted else ("", detail)
        documentation = _format_documentation(markdown, untrusted_text, as_markdown)
        items.append(CompletionItem(escape_control_characters(label), new_text, documentation))
    return CompletionList(
        result.span, result.role, items, len(items) >= completion.COMPLETION_LIMIT
    )


def describe_element(
    workspace: EditorWorkspace, document: EditorDocument, offset: int, *, as_markdown: bool
) -> tuple[Span, str] | None:
    """Return the span and meaning of the field, placeholder, command or link at `offset`."""
    file_context, workspace_context = _load_contexts(workspace, document)
    result = compute_hover(file_context, offset, workspace_context)
    if result is None:
        return None
    return result.span, _format_documentation(result.markdown, result.untrusted_text, as_markdown)


def list_links(workspace: EditorWorkspace, document: EditorDocument) -> list[Link]:
    """Return the references to files, skills and agents that exist."""
    return list(symbols.iter_links(*_load_contexts(workspace, document)))


def find_argument_declaration(
    workspace: EditorWorkspace, document: EditorDocument, offset: int
) -> Span | None:
    """Return the span that declares the named argument at `offset`."""
    spans = find_argument_spans(_load_contexts(workspace, document)[0], offset)
    return spans[0] if spans else None


def list_symbols(workspace: EditorWorkspace, document: EditorDocument) -> list[Symbol]:
    """Return the outline: the fields, then a tree of the headings and commands."""
    return symbols.build_outline(_load_contexts(workspace, document)[0])


def list_tokens(
    workspace: EditorWorkspace, document: EditorDocument
) -> list[tuple[Span, TokenType]]:
    """Return the placeholders and commands to highlight, in order and each within one line."""
    return symbols.compute_tokens(_load_contexts(workspace, document)[0])


def summarize_cost(workspace: EditorWorkspace, document: EditorDocument) -> CostSummary | None:
    """Return the token cost of `document`, or None for an agent or a file that does not load."""
    file_context = _load_contexts(workspace, document)[0]
    skill, metadata = file_context.skill, document.parsed.metadata
    if file_context.kind == "agent" or metadata.error:
        return None
    loaded_skill = workspace.snapshot.catalog.skills.get(skill.name)
    actor: Actor | None = None
    if loaded_skill and loaded_skill.path == skill.path:
        actor = "user" if metadata.user_invocable else "model"
    has_cases = not skill.is_command and os.path.isdir(os.path.join(skill.directory, "evals"))
    cost_text = symbols.format_token_cost(file_context)
    return CostSummary(file_context.first_line_span, cost_text, skill.name, actor, has_cases)


def search_workspace_symbols(
    workspaces: Iterable[EditorWorkspace], query: str
) -> list[WorkspaceSymbol]:
    """Return the skills and agents whose names have `query` as a subsequence, substrings first."""
    query = parse_skill_name(query).lower()
    matches_by_path: dict[str, WorkspaceSymbol] = {}
    for workspace in workspaces:
        catalog = workspace.snapshot.catalog
        for name, skill in catalog.skills.items():
            if _is_subsequence(query, name):
                matches_by_path[skill.path] = WorkspaceSymbol(name, skill.scope, skill.path)
        for name, path in (
            catalog.get_derived_value(WorkspaceContext)
            .copy_without_disk_caches()
            .agent_paths_by_name.items()
        ):
            if _is_subsequence(query, name):
                matches_by_path[path] = WorkspaceSymbol(name, AGENT_SCOPE, path)
    ranked_symbols = sorted(
        matches_by_path.values(), key=lambda symbol: (query not in symbol.name.lower(), symbol)
    )
    return ranked_symbols[:_WORKSPACE_SYMBOL_LIMIT]


def _is_subsequence(query: str, name: str) -> bool:
    characters = iter(name.lower())
    return all(character in characters for character in query)

"""Diagnostics and quick fixes for an open skill, command or agent file.

A keystroke runs only the work that does not grow with the workspace. `refresh_analysis` does the
rest in a thread, and stores the result in the document.
"""

import asyncio
import os
from typing import NamedTuple, cast

from skillsd.api.editor import EditorDocument, EditorWorkspace
from skillsd.format.diagnostics import Diagnostic, Edit
from skillsd.lint.file_context import FileContext
from skillsd.lint.known_names import FileKind
from skillsd.lint.skill_roots import SourceFile, resolve_source_file
from skillsd.lint.workspace_context import WorkspaceContext
lazy from skillsd.ide.diagnostics import (
    build_analysis,
    build_text_only_analysis,
    run_document_rules,
)
lazy from skillsd.lint.suppression import build_suppression_fix


class QuickFix(NamedTuple):
    """A change that resolves or suppresses `diagnostic`: `edits`, or a move to `new_path`."""

    title: str
    diagnostic: Diagnostic
    is_suppression: bool
    edits: tuple[Edit, ...]
    new_path: str | None


def resolve_document_source(
    workspace: EditorWorkspace, document: EditorDocument, *, use_cache: bool = True
) -> SourceFile:
    """Return the `SourceFile` of `document`: its skill, file kind and workspace context.

    With `use_cache`, reuse the one in `document.analysis` if there is one.
    """
    if use_cache and document.analysis:
        return document.analysis.source
    context = workspace.snapshot.catalog.get_derived_value(WorkspaceContext)
    return resolve_source_file(
        workspace.resolve_path(document), cast("FileKind", document.kind), context
    )


def build_file_context(document: EditorDocument, source: SourceFile) -> FileContext:
    """Return the unsaved text of `document` in the form that rules and queries read."""
    has_bom, has_crlf = bool(document.bom), document.newline != "\n"
    return FileContext(
        document.parsed, source.skill, source.kind, has_bom=has_bom, has_crlf=has_crlf
    )


async def refresh_analysis(workspace: EditorWorkspace, document: EditorDocument) -> str | None:
    """Recompute `document.analysis`, and return the error in the `[check]` settings, if any."""
    path, kind = workspace.resolve_path(document), cast("FileKind", document.kind)
    patterns = document.parsed.metadata.paths
    analysis = await asyncio.to_thread(
        lambda: build_analysis(workspace.snapshot, path, kind, patterns)
    )
    document.analysis = analysis
    return analysis.config_error


def compute_diagnostics(
    workspace: EditorWorkspace, document: EditorDocument
) -> tuple[list[Diagnostic], bool]:
    """Return the diagnostics, and whether they are complete without `refresh_analysis`."""
    analysis = document.analysis or build_text_only_analysis(
        workspace.snapshot, workspace.resolve_path(document), cast("FileKind", document.kind)
    )
    return run_document_rules(build_file_context(document, analysis.source), analysis)


def list_quick_fixes(
    workspace: EditorWorkspace, document: EditorDocument, first_line: int, last_line: int
) -> list[QuickFix]:
    """Return the fixes, then the suppressions, for diagnostics from `first_line` to `last_line`.

    Both line indexes are 0-based and inclusive.
    """
    file_context = build_file_context(document, resolve_document_source(workspace, document))
    diagnostics = [
        diagnostic
        for diagnostic in compute_diagnostics(workspace, document)[0]
        if document.get_line_index(diagnostic.span[0]) <= last_line
        and document.get_line_index(diagnostic.span[1]) >= first_line
    ]
    fixes, suppressions = [], []
    for diagnostic in diagnostics:
        fix = diagnostic.fix
        if fix and not fix.file_name:
            fixes.append(QuickFix(fix.title, diagnostic, False, fix.edits, None))
        elif fix and document.path:
            new_path = os.path.join(os.path.dirname(document.path), fix.file_name)
            fixes.append(QuickFix(fix.title, diagnostic, False, (), new_path))
        if diagnostic.severity != "error" and (
            fix := build_suppression_fix(file_context, diagnostic)
        ):
            suppressions.append(QuickFix(fix.title, diagnostic, True, fix.edits, None))
    return fixes + suppressions

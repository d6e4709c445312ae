"""References to a skill or a named argument, and the edits that rename it."""

import asyncio
import os
from collections.abc import Iterable
from typing import NamedTuple

from skillsd.api.editor import EditorDocument, EditorWorkspace
from skillsd.api.editor_analysis import build_file_context, resolve_document_source
from skillsd.bundle.names import is_spec_name
from skillsd.catalog.skill import Skill
from skillsd.errors import ErrorCode, Problem, SkillsdError
from skillsd.format.findings import Span
from skillsd.ide.references import find_occurrences
from skillsd.ide.rename import (
    FileMove,
    FileReferences,
    check_argument_name,
    check_skill_renamable,
    find_skill_references,
    plan_move,
)
from skillsd.ide.rename_restrictions import check_restrictions
from skillsd.ide.symbols import find_argument_spans
from skillsd.install.lockfile import ImportedLayout, read_lock_file
from skillsd.install.targets import (
    get_agent_install_target,
    get_personal_install_target,
    get_project_install_target,
)
from skillsd.lint.workspace_context import WorkspaceContext
from skillsd.settings.trust import Project
from skillsd.system.log import log_debug


class RenameTarget(NamedTuple):
    """The skill or named argument whose name is at `span` in `document`."""

    document: EditorDocument
    span: Span
    workspace_context: WorkspaceContext
    #: None for a named argument.
    skill: Skill | None
    #: For a named argument, the spans of its declaration and then of its references.
    argument_spans: list[Span]


class References(NamedTuple):
    """The locations of a name. A file that is not open gets a new `EditorDocument`."""

    locations: list[tuple[EditorDocument, Span]]
    #: The skill's file, if the declaration was requested and there is no `name` field.
    declaration_path: str | None
    #: The files that could not be searched.
    problems: list[Problem]


class Replacement(NamedTuple):
    """A span to replace with the new name."""

    document: EditorDocument
    span: Span
    needs_confirmation: bool = False


class RenamePlan(NamedTuple):
    """The changes of a rename. `replacements` name files by their paths before `move`."""

    old_name: str
    new_name: str
    replacements: list[Replacement]
    move: FileMove | None
    #: The path and 1-based line of each `/name` left unchanged, since it may be a route or a path.
    skipped_locations: list[tuple[str, int]]


async def find_rename_target(
    workspace: EditorWorkspace, document: EditorDocument, offset: int
) -> RenameTarget | None:
    """Return the skill or named argument at `offset`, after rereading the catalog from disk."""
    if document.kind == "source" and not (document.path or "").endswith((".json", ".toml")):
        return None
    snapshot = await asyncio.to_thread(workspace.refresh_snapshot)
    context, own_skill_target = snapshot.catalog.get_derived_value(WorkspaceContext), None
    if document.is_authored:
        source = resolve_document_source(workspace, document, use_cache=False)
        file_context, context = build_file_context(document, source), source.workspace_context
        if spans := find_argument_spans(file_context, offset):
            span = next((start, end) for start, end in spans if start - 1 <= offset <= end)
            return RenameTarget(document, span, context, None, spans)
        # A file with no `name` field is renamed from its first line.
        first_line = file_context.first_line_span
        if offset <= first_line[1] and source.skill.path in context.catalog.skills_by_path:
            own_skill_target = RenameTarget(document, first_line, context, source.skill, [])
    path = workspace.resolve_path(document)
    for occurrence in find_occurrences(
        path, document.text, context, context.parent_context or context
    ):
        if occurrence.start - 1 <= offset <= occurrence.span[1]:
            return RenameTarget(document, occurrence.span, context, occurrence.skill, [])
    return own_skill_target


def find_edited_name(workspace: EditorWorkspace, document: EditorDocument) -> str | None:
    """Return the valid `name` field of the skill `document`, if its directory has another name."""
    name = document.parsed.metadata.name
    if document.kind != "skill" or not document.path or not is_spec_name(name):
        return None
    skill = workspace.snapshot.catalog.skills_by_path.get(workspace.resolve_path(document))
    if skill is None or skill.scope not in ("project", "nested", "personal", "extra"):
        return None
    return name if skill.name.rpartition(":")[2] != name else None


async def _search_files(
    skill: Skill, target: RenameTarget, open_documents: Iterable[EditorDocument]
) -> tuple[list[tuple[EditorDocument, FileReferences]], list[Problem]]:
    """Return each file that refers to `skill`, and the files that could not be searched."""
    documents = {
        os.path.realpath(document.path): document for document in open_documents if document.path
    }
    unsaved_texts = {path: document.text for path, document in documents.items()}
    origin_path = os.path.realpath(target.document.path) if target.document.path else ""
    all_references, problems = await asyncio.to_thread(
        find_skill_references, skill, target.workspace_context, unsaved_texts, origin_path
    )
    log_debug(
        "rename.searched", skill=skill.name, files=len(all_references), problems=len(problems)
    )
    for path, document in documents.items():
        if document.text != unsaved_texts[path]:
            message = f"{path} was edited during the search for `{skill.name}`. Retry the request."
            raise SkillsdError(ErrorCode.BUSY, message)
    files = []
    for references in all_references:
        open_document = documents.get(os.path.realpath(references.path))
        # Editors remove the byte order mark when they open a file.
        text = references.content.removeprefix("\ufeff")
        files.append((open_document or EditorDocument(references.path, text), references))
    return files, problems


async def find_references(
    target: RenameTarget, open_documents: Iterable[EditorDocument], *, include_declaration: bool
) -> References:
    """Return the references to `target`. The text of `open_documents` overrides their files."""
    if target.skill is None:
        spans = target.argument_spans if include_declaration else target.argument_spans[1:]
        return References([(target.document, span) for span in spans], None, [])
    files, problems = await _search_files(target.skill, target, open_documents)
    locations = [
        (document, span)
        for document, references in files
        for span in sorted([*references.spans, *references.ambiguous_spans])
        if (include_declaration or span != references.declaration_span)
        and references.ambiguous_spans.get(span) != "doubtful"
    ]
    if include_declaration and not any(references.declaration_span for _, references in files):
        return References(locations, target.skill.path, problems)
    return References(locations, None, problems)


def prepare_rename(target: RenameTarget) -> str:
    """Return the editable part of the name of `target`. Raise if it cannot be renamed."""
    if target.skill is None:
        return target.document.text[slice(*target.span)]
    check_skill_renamable(target.skill, target.workspace_context)
    _check_skill_not_installed(target.skill.directory)
    return target.skill.name.rpartition(":")[2]


async def plan_rename(
    workspace: EditorWorkspace,
    target: RenameTarget,
    requested_name: str,
    open_documents: Iterable[EditorDocument],
    *,
    can_move_files: bool,
    can_confirm_edits: bool,
) -> RenamePlan:
    """Return the changes that rename `target` to `requested_name`. Nothing is written.

    `can_move_files` and `can_confirm_edits` are the editor's capabilities. Without
    `can_confirm_edits`, references that would need confirmation are skipped.
    """
    skill, context = target.skill, target.workspace_context
    if skill is None:
        return _plan_argument_rename(workspace, target, requested_name)
    name, move = plan_move(skill, requested_name, context)
    if move:
        if not can_move_files:
            message = (
                f"Renaming `{skill.name}` moves {move.old_path}, and this editor cannot move "
                "files in an edit. Use an editor that can, or move the path manually."
            )
            raise SkillsdError(ErrorCode.UNSUPPORTED, message)
        _check_skill_not_installed(move.old_path)
        _check_skill_not_installed(move.new_path)
    files, problems = await _search_files(skill, target, open_documents)
    if problems:
        message = f"Cannot rename `{skill.name}`: the reference search is incomplete. {problems[0]}"
        raise SkillsdError(ErrorCode.INCOMPLETE_SEARCH, message, {"path": problems[0].path})
    all_references = [references for _, references in files]
    await asyncio.to_thread(check_restrictions, skill, name, move, all_references, context)
    replacements, skipped_locations = [], []
    for document, references in files:
        for span in sorted([*references.spans, *references.ambiguous_spans]):
            # Starting the rename on an ambiguous reference confirms that reference.
            if span not in references.ambiguous_spans or (document, span) == (
                target.document,
                target.span,
            ):
                replacements.append(Replacement(document, span))
            elif can_confirm_edits and references.ambiguous_spans[span] == "probable":
                replacements.append(Replacement(document, span, needs_confirmation=True))
            else:
                skipped_locations.append((references.path, document.get_line_index(span[0]) + 1))
    if target.document.path is None:  # an untitled document is not searched
        replacements.append(Replacement(target.document, target.span))
    log_debug("rename.planned", edits=len(replacements), skipped=len(skipped_locations))
    return RenamePlan(skill.name, name, replacements, move, skipped_locations)


def _plan_argument_rename(
    workspace: EditorWorkspace, target: RenameTarget, requested_name: str
) -> RenamePlan:
    document, name = target.document, requested_name.strip().removeprefix("$")
    check_argument_name(
        build_file_context(document, resolve_document_source(workspace, document)), name
    )
    replacements = [Replacement(document, span) for span in target.argument_spans]
    return RenamePlan(document.text[slice(*target.span)], name, replacements, None, [])


def _check_skill_not_installed(skill_directory: str) -> None:
    """Raise if a lock file records `skill_directory`, which `sync` would restore or overwrite."""
    parent, name = os.path.split(skill_directory)
    # Any package of a repository can have a lock file. Reading it does not require trust.
    package_directory = os.path.dirname(os.path.dirname(parent))
    package_target = get_project_install_target(
        Project(package_directory, package_directory, in_git=False, trusted=True)
    )
    for target in (get_personal_install_target(), get_agent_install_target(), package_target):
        client_directories = target.list_client_directories()
        if parent not in client_directories.values():
            continue
        lock_file = read_lock_file(target.lock_path)
        layout = lock_file.imports.get(name, ImportedLayout())
        managed_directories = {
            client_directories.get(layout.directory or "", target.directory),
            *map(client_directories.get, (*layout.links, *layout.copies)),
        }
        if parent in managed_directories and (entry := lock_file.skills.get(name)):
            raise SkillsdError(
                ErrorCode.INSTALLED,
                f"{target.lock_path} records `{name}` as installed from {entry.source}. To rename "
                "the skill, run `skillsd install` on that source with `--name`, then "
                f"`skillsd remove {name}`.",
            )

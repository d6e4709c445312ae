"""Connects agent clients to skillsd, and disconnects them."""

import os
from collections.abc import Sequence
from contextlib import nullcontext

from skillsd.api.types import Snapshot
from skillsd.clients.adapter import Adapter, get_adapter
from skillsd.clients.changes import Change, add_created_directories, plan_changes, write_changes
from skillsd.clients.entries import build_entries
from skillsd.clients.names import CLIENT_NAMES
from skillsd.clients.record import Entries, SetupRecord
from skillsd.clients.target import Target
from skillsd.errors import ErrorCode, SkillsdError
from skillsd.system.directories import contains_home
from skillsd.system.locks import lock_file
from skillsd.system.programs import find_program


def is_installed(adapter: Adapter) -> bool:
    return any(map(find_program, adapter.program_names)) or os.path.isdir(adapter.get_directory())


def set_up_clients(
    snapshot: Snapshot,
    names: Sequence[str] = (),
    *,
    in_project: bool = False,
    dry_run: bool = False,
    undo: bool = False,
) -> list[Change]:
    """Configure the clients `names`, or the installed ones, and return the change to each file.

    `in_project` edits the project's files instead of the user's. `undo` removes the configuration.
    A file that cannot be edited has a change with an `error`, and does not affect the others.
    """
    project_root = snapshot.project.root if in_project else None
    if project_root and contains_home(project_root):
        message = f"`--project` needs a project, but {project_root} contains the home directory."
        raise SkillsdError(ErrorCode.INVALID_ARGUMENT, message)
    adapters = [get_adapter(name) for name in dict.fromkeys(names or CLIENT_NAMES)]
    if not (names or undo):
        adapters = list(filter(is_installed, adapters))
    if not adapters:
        message = f"No agent client was found. Name one of: {', '.join(CLIENT_NAMES)}."
        raise SkillsdError(ErrorCode.NOT_FOUND, message)
    changes = []
    # Undoing in reverse order empties a directory that several clients share.
    for adapter in reversed(adapters) if undo else adapters:
        lock_path = SetupRecord(adapter.name, project_root).path
        with nullcontext() if dry_run else lock_file(lock_path):
            changes += _set_up_client(adapter, snapshot, project_root, dry_run, undo)
    return changes


def _set_up_client(
    adapter: Adapter, snapshot: Snapshot, project_root: str | None, dry_run: bool, undo: bool
) -> list[Change]:
    record, target = SetupRecord(adapter.name, project_root), Target(adapter.name, project_root)
    edits = list(adapter.list_edits(target))
    config_paths = {edit.path for edit in edits}
    previous, entries = record.entries, Entries({}, {})
    if project_root is None:
        entries = entries if undo else build_entries(adapter, snapshot, previous)
        edits += adapter.list_entry_edits(entries, previous)
    changes = plan_changes(adapter.name, edits, record, is_undo=undo, project_root=project_root)
    if changes[0].error and not undo:
        return changes[:1]  # the other entries would not work without the hooks
    changes = [
        change._replace(is_entry=change.path not in config_paths)
        for change in changes
        if change.action != "unchanged" or (change.path in config_paths and not undo)
    ]
    if dry_run or (undo and not (changes or record.exists)):
        return changes
    # The record is saved first, so that `--undo` also works after an interruption.
    add_created_directories(changes, record)
    record.entries = Entries(previous.commands | entries.commands, previous.hidden | entries.hidden)
    record.save()
    changes = write_changes(changes, record)
    for change in changes:
        if change.action == "create" and not (project_root or change.is_entry):
            os.chmod(change.path, 0o600)  # the client may store tokens in it later
    has_error = any(change.error for change in changes)
    if undo and not has_error:
        record.delete()
    elif not has_error:
        record.entries = entries
        record.save()
    return changes

"""Keeps a client's generated commands and hidden skills in step with the skills on disk.

The entries are in the user's own config, so they cover every project in use. Where two projects
disagree about a name, the latest one defines its command.
"""

import json
import os
import re
from collections.abc import Callable, Iterator

from skillsd.clients.names import CLIENT_NAMES
from skillsd.clients.record import Entries, SetupRecord
from skillsd.system.effects import require_calling_process
from skillsd.system.generated import GENERATED_MARKER
from skillsd.system.text import collapse_to_line, replace_surrogates
lazy from skillsd.api.client_events import NativeSkills, list_command_skills
lazy from skillsd.api.types import Snapshot
lazy from skillsd.clients.adapter import Adapter, get_adapter
lazy from skillsd.clients.changes import add_created_directories, plan_changes, write_changes
lazy from skillsd.clients.edits import FileEdit, JsonEdit
lazy from skillsd.system.locks import lock_file

MAX_COMMAND_COUNT = 1000
_MAX_DESCRIPTION_LENGTH = 200
# A command's name becomes a file name, with a directory for each `:`.
_COMMAND_NAME_PATTERN = r"\w[\w.-]{0,63}(?::\w[\w.-]{0,63}){0,3}"


def build_entries(adapter: Adapter, snapshot: Snapshot, previous: Entries) -> Entries:
    """Return `previous` with the entries for the skills of `snapshot` replaced."""
    native = NativeSkills(snapshot, adapter.get_support(previous)._replace(hidden_keys=()))
    current, foreign = native.get_cached_value(
        ("entries", snapshot.files, previous),
        lambda: (
            Entries(_build_commands(adapter, native), adapter.list_hidden_entries(native)),
            _select_foreign_entries(adapter, native, previous),
        ),
    )
    commands = dict(current.commands)
    for name, entry in foreign.commands.items():
        if len(commands) < MAX_COMMAND_COUNT and os.path.exists(entry[0]):
            commands[name] = entry
    hidden = {key: path for key, path in foreign.hidden.items() if os.path.exists(path)}
    return Entries(commands, dict(sorted((current.hidden | hidden).items())))


def _build_commands(adapter: Adapter, native: NativeSkills) -> dict[str, list[str]]:
    commands: dict[str, list[str]] = {}
    for skill in list_command_skills(native.snapshot) if adapter.needs_commands else ():
        if len(commands) == MAX_COMMAND_COUNT:
            break
        is_reserved = skill.scope == "bundled" and skill.name in adapter.reserved_names
        if not (is_reserved or native.has_name(skill, skill.name)) and re.fullmatch(
            _COMMAND_NAME_PATTERN, skill.name
        ):
            texts = (skill.metadata.description, skill.metadata.display_hint)
            lines = (collapse_to_line(text, _MAX_DESCRIPTION_LENGTH) for text in texts)
            commands[skill.name] = [skill.path, *map(replace_surrogates, lines)]
    return commands


def _select_foreign_entries(adapter: Adapter, native: NativeSkills, entries: Entries) -> Entries:
    """Return those of `entries` that belong to no skill of the current project."""
    catalog = native.snapshot.catalog
    commands = {
        name: entry
        for name, entry in entries.commands.items()
        if name not in catalog.skills and name not in adapter.reserved_names
    }
    # A name stays hidden for another project's sake, since skillsd lists and renders this
    # project's skill. A client that needs commands would refuse the user too.
    has_conflicts = adapter.needs_commands and entries.hidden
    current_names = set(map(native.get_name, catalog.skills.values() if has_conflicts else ()))
    hidden = {
        key: path
        for key, path in entries.hidden.items()
        if key not in current_names and os.path.realpath(path) not in catalog.skills_by_path
    }
    return Entries(commands, hidden)


def refresh_entries(adapter: Adapter, snapshot: Snapshot, record: SetupRecord) -> None:
    """Update the entries of a client that `setup` has connected."""
    if not record.exists or build_entries(adapter, snapshot, record.entries) == record.entries:
        return
    require_calling_process()
    with lock_file(record.path):
        record = SetupRecord(adapter.name)
        previous, entries = record.entries, build_entries(adapter, snapshot, record.entries)
        changes = plan_changes(adapter.name, adapter.list_entry_edits(entries, previous), record)
        if not record.exists or any(change.error for change in changes):
            return
        add_created_directories(changes, record)
        write_changes((change._replace(is_entry=True) for change in changes), record)
        record.entries = entries
        record.save()


def refresh_all_entries(get_snapshot: Callable[[], Snapshot]) -> None:
    """Update the entries of every connected client."""
    records = {name: record for name in CLIENT_NAMES if (record := SetupRecord(name)).exists}
    if not records:
        return
    snapshot = get_snapshot()
    for name, record in records.items():
        refresh_entries(get_adapter(name), snapshot, record)


def format_command_file(name: str, entry: list[str], body: str) -> str:
    """Return a command file that only the user can invoke, for the skill `name` and its `entry`."""
    values = {"name": name, "description": entry[1] or name, "argument-hint": entry[2]}
    lines = (f"{key}: {json.dumps(value)}\n" for key, value in values.items() if value)
    return (
        f"---\n# {GENERATED_MARKER}\n{''.join(lines)}disable-model-invocation: true\n---\n{body}\n"
    )


def iter_command_edits(
    entries: Entries, previous: Entries, get_path: Callable[[str], str], body: str
) -> Iterator[FileEdit]:
    """Yield an edit for each command of `entries` or `previous`. `get_path` takes its name."""
    for name in sorted({*entries.commands, *previous.commands}):
        content, previous_content = (
            format_command_file(name, commands[name], body) if name in commands else None
            for commands in (entries.commands, previous.commands)
        )
        yield FileEdit(get_path(name), content, (content, previous_content))


def build_hiding_edit(
    path: str, key_path: tuple[str, ...], entries: Entries, previous: Entries
) -> JsonEdit:
    """Return the edit that puts the hidden skills' names in the array at `key_path`."""
    return JsonEdit(
        path,
        key_path,
        list(entries.hidden),
        allows_comments=True,
        is_owned=lambda value: isinstance(value, str) and value in previous.hidden,
    )

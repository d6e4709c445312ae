"""Turns edits into file changes, and writes them."""

import os
import stat
from collections.abc import Iterable
from contextlib import suppress
from typing import Literal, NamedTuple
lazy from difflib import unified_diff

from skillsd.clients.edits import Edit
from skillsd.clients.record import SetupRecord
from skillsd.system.directories import iter_ancestors
from skillsd.system.files import format_decode_error, read_bytes, write_file_atomically
from skillsd.system.paths import is_inside

_SIZE_LIMIT = 64 << 20


class Change(NamedTuple):
    """The effect of `setup` on one file. A text is None if the file is absent."""

    client: str
    path: str
    old_text: str | None = None
    new_text: str | None = None
    #: Why the file is left unchanged, if it cannot be edited.
    error: str = ""
    #: Whether the file is generated from the skills, as a command entry is.
    is_entry: bool = False

    @property
    def action(self) -> Literal["create", "update", "delete", "unchanged", "error"]:
        if self.error:
            return "error"
        if self.old_text == self.new_text:
            return "unchanged"
        return (
            "create" if self.old_text is None else "delete" if self.new_text is None else "update"
        )

    @property
    def diff(self) -> str:
        """The unified diff, with one line of context, since a config file may hold tokens."""
        old_lines, new_lines = (
            (text or "").splitlines() for text in (self.old_text, self.new_text)
        )
        lines = unified_diff(old_lines, new_lines, self.path, self.path, n=1, lineterm="")
        return "\n".join(lines)

    def to_json(self, *, includes_diff: bool = False) -> dict[str, str]:
        values = {"client": self.client, "action": self.action, "path": self.path}
        details = {"error": self.error, "diff": self.diff if includes_diff else ""}
        return values | {key: value for key, value in details.items() if value}


def read_text(path: str) -> str | None:
    """Return the text of `path` with its line ends and byte order mark, or None if it is absent."""
    try:
        return read_bytes(path, _SIZE_LIMIT).decode()
    except FileNotFoundError:
        return None


def plan_changes(
    client: str,
    edits: Iterable[Edit],
    record: SetupRecord,
    *,
    is_undo: bool = False,
    project_root: str | None = None,
) -> list[Change]:
    """Return one change for each file of `edits`. With `project_root`, none may lead outside it."""
    edits_by_path: dict[str, list[Edit]] = {}
    for edit in edits:
        edits_by_path.setdefault(edit.path, []).append(edit)
    changes = []
    for path, file_edits in edits_by_path.items():
        try:
            if project_root and not is_inside(os.path.realpath(path), project_root):
                raise ValueError("a symbolic link leads outside the project")
            text = old_text = read_text(path)
            for edit in reversed(file_edits) if is_undo else file_edits:
                text = (edit.revert if is_undo else edit.apply)(text, record)
            # A rename would replace the file in spite of its mode.
            if old_text not in (None, text) and not os.stat(path).st_mode & stat.S_IWUSR:
                raise ValueError("the file is read-only")
            changes.append(Change(client, path, old_text, text))
        except (OSError, ValueError, RecursionError) as error:
            changes.append(Change(client, path, error=_describe_error(error)))
    return changes


def _describe_error(error: Exception) -> str:
    cause = error.strerror if isinstance(error, OSError) else str(error)
    if isinstance(error, UnicodeDecodeError):
        cause = f"the file is {format_decode_error(error)}"
    return f"{cause}. The file was left unchanged; correct it and run `skillsd setup` again."


def add_created_directories(changes: Iterable[Change], record: SetupRecord) -> None:
    """Record the directories that `changes` will create."""
    for directory in {os.path.dirname(change.path) for change in changes if change.new_text}:
        record.created_directories += (
            ancestor
            for ancestor in iter_ancestors(directory)
            if not (os.path.lexists(ancestor) or ancestor in record.created_directories)
        )


def write_changes(changes: Iterable[Change], record: SetupRecord) -> list[Change]:
    """Write `changes`, and return them with the error of each one that failed."""
    results = list(map(_write_change, changes))
    for directory in sorted(record.created_directories, reverse=True):
        with suppress(OSError):  # it is not empty
            os.rmdir(directory)
    record.created_directories = list(filter(os.path.isdir, record.created_directories))
    return results


def _write_change(change: Change) -> Change:
    if change.action in ("unchanged", "error"):
        return change
    try:
        if read_text(change.path) != change.old_text:
            raise ValueError("another program has changed the file")
        if change.new_text is None:
            os.unlink(os.path.realpath(change.path))
        else:
            write_file_atomically(
                change.path, change.new_text.encode(), durable=not change.is_entry
            )
    except (OSError, ValueError) as error:
        return change._replace(error=_describe_error(error))
    return change

"""What `skillsd setup` has done for one client, so that it can be updated and undone."""

import json
import os
from contextlib import suppress
from typing import Any, NamedTuple

from skillsd.errors import Problem
from skillsd.system import directories
from skillsd.system.json_store import check_format_version, read_object, write_json

FORMAT_VERSION = 1


class Entries(NamedTuple):
    """The entries that are generated from the skills of the projects in use."""

    #: For each generated command, the skill's path, description and argument hint.
    commands: dict[str, list[str]]
    #: The path of each skill that is hidden from the client, by the client's key for it.
    hidden: dict[str, str]


class SetupRecord:
    """The record of `client`, at user level or for the project `project_root`."""

    def __init__(self, client: str, project_root: str | None = None) -> None:
        suffix = f"-{directories.make_path_key(project_root)}" if project_root else ""
        self.path = os.path.join(
            directories.get_data_directory(), "setup", f"{client}{suffix}.json"
        )
        stored = read_object(self.path)
        # Without its record, `--undo` still finds the hooks and servers by their commands.
        stored = {} if isinstance(stored, Problem) else stored
        check_format_version(self.path, stored, FORMAT_VERSION)
        self.exists = bool(stored)
        self.entries = Entries(stored.get("commands", {}), stored.get("hidden", {}))
        self.created_directories: list[str] = stored.get("created_directories", [])
        #: By file and key path, the text of each empty value that an edit has filled.
        self.empty_sources: dict[str, dict[str, str]] = stored.get("empty_sources", {})

    def get_empty_source(self, path: str, key_path: Any) -> str | None:
        """Return the original text at `key_path`, or of the file if it is None, if it was empty."""
        return self.empty_sources.get(path, {}).get(json.dumps(key_path))

    def add_empty_source(self, path: str, key_path: Any, source: str) -> None:
        self.empty_sources.setdefault(path, {}).setdefault(json.dumps(key_path), source)

    def save(self) -> None:
        values = {
            "version": FORMAT_VERSION,
            **self.entries._asdict(),
            "created_directories": self.created_directories,
            "empty_sources": self.empty_sources,
        }
        write_json(self.path, values)

    def delete(self) -> None:
        with suppress(FileNotFoundError):
            os.unlink(self.path)

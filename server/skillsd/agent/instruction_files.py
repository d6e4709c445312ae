"""Finds and reads the `CLAUDE.md` and `AGENTS.md` files that apply, with their imports."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import PurePath

from skillsd.catalog.snapshot import Snapshot
from skillsd.format.markdown import MarkdownStructure
from skillsd.permissions.approval import Decision
from skillsd.permissions.gate import Gate
from skillsd.runtime.skill_tools import decide_skill_file_read
from skillsd.system import directories
from skillsd.system.files import format_decode_error, read_bytes
from skillsd.system.paths import is_inside
from skillsd.system.windows_paths import join_untrusted_path

TOTAL_SIZE_LIMIT = 1 << 20
_IMPORT_DEPTH_LIMIT = 4
_CLAUDE_FILE_NAMES = ("CLAUDE.md", os.path.join(".claude", "CLAUDE.md"), "CLAUDE.local.md")
_AGENTS_FILE_NAMES = ("AGENTS.md", os.path.join(".claude", "AGENTS.md"))
_MODE_PLUGIN_IDS = ("cc-plugin-agents-md@builtin", "agents-md@builtin")
_IMPORT_PATTERN = re.compile(r"(?<![^\s(])@((?:\\ |[^\s\0\\]){1,1000})")
_COMMENT_PATTERN = re.compile(
    r"^ {0,3}<!--(?:(?!-->).)*+(?:-->[ \t]*+\n?|(?P<open>\Z))", re.M | re.S
)


class InstructionReader:
    """Collects the text of instruction files in `texts`, by path, each real file once."""

    def __init__(self, snapshot: Snapshot, gate: Gate) -> None:
        self.texts: dict[str, str] = {}
        #: A message for each file that exists but is not loaded.
        self.notices: list[str] = []
        self._snapshot, self._project, self._gate = snapshot, snapshot.project, gate
        self._real_paths: set[str] = set()
        self._remaining_bytes = TOTAL_SIZE_LIMIT
        self._mode = _get_mode(snapshot)
        self._ancestors = self._list_ancestors()
        self._has_claude_files = any(
            _list_files(directory, _CLAUDE_FILE_NAMES) for directory in self._ancestors
        )

    def read_startup_files(self) -> None:
        """Read the managed and personal files, then those from the top directory to the start."""
        self._add_file(os.path.join(directories.get_managed_directory(), "CLAUDE.md"), "managed")
        if self._mode == "managed-only":
            return
        self._add_file(_get_personal_file(), "user")
        for directory in reversed(self._ancestors):
            self._read_directory(directory)

    def read_nested_files(self, touched_files: Iterable[str]) -> None:
        """Read the files in the directories between the start and each of `touched_files`."""
        start, nested_directories = self._project.start, set[str]()
        for parent in {os.path.dirname(path) for path in touched_files if is_inside(path, start)}:
            nested_directories.update(directories.iter_ancestors(parent, start))
        for directory in sorted(nested_directories - {start}):
            self._read_directory(directory, is_nested=True)

    def _list_ancestors(self) -> list[str]:
        """Return the start directory and its ancestors, without those that other users share."""
        home, root = directories.get_home_directory(), self._project.root
        return [
            directory
            for directory in directories.iter_ancestors(self._project.start)
            if is_inside(directory, root) or is_inside(directory, home) or _is_private(directory)
        ]

    def _read_directory(self, directory: str, *, is_nested: bool = False) -> None:
        paths = _list_files(directory, _CLAUDE_FILE_NAMES)
        is_fallback = self._mode != "claude-md" and not (paths or self._has_claude_files)
        if is_fallback or self._mode == "claude-md-and-agents-md":
            paths += _list_files(directory, _AGENTS_FILE_NAMES)
        if is_nested and paths and self._gate.is_git_ignored(directory):
            return  # a dependency's instructions are not the project's
        for path in paths:
            self._add_file(path, "project" if is_inside(path, self._project.root) else "parent")

    def _add_file(self, path: str, origin: str, depth: int = 0) -> None:
        """Add the file `path` and its imports. `depth` counts the imports that lead to it."""
        if not os.path.isfile(path) or (real_path := os.path.realpath(path)) in self._real_paths:
            return
        if origin != "managed" and self._is_excluded(path, real_path):
            return
        self._real_paths.add(real_path)
        decision = self._decide_read(path, real_path, origin, is_import=depth > 0)
        if decision.verdict != "allow":
            remedy = " Allow it with a `Read` rule." if decision.verdict == "ask" else ""
            self.notices.append(f"{path} is not loaded as instructions: {decision.reason}.{remedy}")
            return
        if (text := self._read_text(path)) is None:
            return
        self.texts[path] = text = _remove_comments(text)
        for imported_path in _iter_imports(text, path) if depth < _IMPORT_DEPTH_LIMIT else ():
            self._add_file(imported_path, origin, depth + 1)

    def _decide_read(self, path: str, real_path: str, origin: str, *, is_import: bool) -> Decision:
        # A parent directory may belong to the same untrusted download as the project.
        stays_in_directory = is_inside(real_path, os.path.realpath(os.path.dirname(path)))
        is_parent_file = origin == "parent" and not is_import
        if origin in ("managed", "user") or (
            is_parent_file and (stays_in_directory or self._project.trusted)
        ):
            return decide_skill_file_read(self._snapshot, real_path, self._gate)
        is_outside = (origin == "project" or is_parent_file) and not is_inside(
            real_path, self._project.root
        )
        if is_outside and not self._project.trusted:
            return Decision("deny", "the path leads outside this untrusted project")
        decision = self._gate.read(path)
        if decision.verdict != "allow" or real_path.lower().endswith(".md"):
            return decision
        return self._gate.read(real_path, ask_if_ignored=True)

    def _read_text(self, path: str) -> str | None:
        try:
            data = read_bytes(path, TOTAL_SIZE_LIMIT)
            self._remaining_bytes -= len(data)
            if self._remaining_bytes >= 0:
                return data.decode("utf-8-sig").replace("\r\n", "\n")
            cause = "the instruction files exceed the total limit of 1 MiB"
        except OSError as error:
            cause = str(error.strerror)
        except UnicodeDecodeError as error:
            cause = f"it is {format_decode_error(error)}. Convert it to UTF-8"
        self.notices.append(f"{path} is not loaded as instructions: {cause}.")
        return None

    def _is_excluded(self, *paths: str) -> bool:
        return any(
            PurePath(path).full_match(os.path.expanduser(pattern))
            for _, pattern in self._snapshot.settings.get_items("claudeMdExcludes")
            if isinstance(pattern, str) and pattern
            for path in paths
        )


def _get_mode(snapshot: Snapshot) -> str:
    """Return Claude Code's `instructionFiles` option, or an empty string for its default."""
    mode = ""
    for layer, configs in snapshot.settings.get_values("pluginConfigs"):
        for plugin_id in _MODE_PLUGIN_IDS if isinstance(configs, dict) else ():
            match configs.get(plugin_id):
                case {"options": {"instructionFiles": str(value)}}:
                    mode = value if layer.tier in ("user", "managed") else mode
    return mode


def _get_personal_file() -> str:
    return os.path.join(directories.get_claude_config_directory(), "CLAUDE.md")


def _is_private(directory: str) -> bool:
    """Return whether `directory` is below the file system's root and is not world-writable."""
    is_root = os.path.dirname(directory) == directory
    return not is_root and os.path.isdir(directory) and not os.stat(directory).st_mode & 0o002


def _list_files(directory: str, names: Iterable[str]) -> list[str]:
    paths = (os.path.join(directory, name) for name in names)
    return [path for path in paths if os.path.isfile(path) and path != _get_personal_file()]


def _remove_comments(text: str) -> str:
    """Remove the block-level HTML comments of `text` that are closed and outside code fences."""
    markup = MarkdownStructure(text, 0)
    return _COMMENT_PATTERN.sub(
        lambda match: (
            match[0] if match["open"] is not None or markup.is_in_fence(match.start()) else ""
        ),
        text,
    ).strip()


def _iter_imports(text: str, path: str) -> Iterator[str]:
    """Yield the path of each `@path` outside code in `text`, the content of the file `path`."""
    markup = MarkdownStructure(text, 0)
    for match in _IMPORT_PATTERN.finditer(text):
        if not markup.is_in_code(match.start()):
            raw_path = os.path.expanduser(match[1].replace("\\ ", " "))
            full_path = os.path.normpath(join_untrusted_path(os.path.dirname(path), raw_path))
            # A sentence's punctuation may follow the path.
            yield full_path if os.path.isfile(full_path) else full_path.rstrip(".,;:!?)")

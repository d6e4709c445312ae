"""Linear-time matching of gitignore patterns, and evaluation of git's ignore files."""

import os
import subprocess
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from unicodedata import normalize

lazy import bracex
lazy from pathspec import GitIgnoreSpec
lazy from pathspec.patterns.gitignore.spec import GitIgnoreSpecPattern

from skillsd.system import directories
from skillsd.system.effects import RESIDENT_PROGRAMS, require_calling_process
from skillsd.system.files import read_bytes
from skillsd.system.log import IgnoreOSError
from skillsd.system.paths import fold_path, is_case_insensitive, is_inside, make_relative_posix_path
lazy from skillsd.system.programs import find_program

_IGNORE_FILE_LIMIT = 1 << 20
_BRACE_GROUP_LIMIT = 4
_BRACE_EXPANSION_LIMIT = 256

#: Returns True if a relative path matches, False if a `!` line excludes it, and otherwise None.
type PathMatcher = Callable[[str], bool | None]


@lru_cache(maxsize=4096)
def compile_matcher(lines: tuple[str, ...], *, ignore_case: bool = True) -> PathMatcher:
    """Compile the gitignore `lines` into a matcher. An invalid line matches nothing, as in git."""
    if not lines:
        return lambda _: None

    def normalize_text(text: str) -> str:
        text = text.encode(errors="replace").decode()
        return fold_path(text) if ignore_case else normalize("NFC", text)

    patterns = []
    for line in lines:
        with suppress(Exception):
            pattern = GitIgnoreSpecPattern(normalize_text(line))
            if pattern.include is not None:
                patterns.append(pattern)
    if not patterns:
        return lambda _: None
    try:
        spec = GitIgnoreSpec(patterns, backend="re2")
    except Exception:  # re2 rejects a pattern set that exceeds its memory limit
        if len(lines) == 1:
            return lambda _: None
        midpoint = len(lines) // 2
        match_first_half, match_second_half = (
            compile_matcher(part, ignore_case=ignore_case)
            for part in (lines[:midpoint], lines[midpoint:])
        )
        return lambda path: (
            match_first_half(path) if (is_match := match_second_half(path)) is None else is_match
        )
    return lambda path: spec.check_file(normalize_text(path)).include


def expand_braces(pattern: str) -> list[str]:
    """Return the brace expansions of `pattern`, or an empty list if they exceed a limit."""
    if pattern.count("{") > _BRACE_GROUP_LIMIT:
        return []
    try:
        return bracex.expand(pattern, keep_escapes=True, limit=_BRACE_EXPANSION_LIMIT)
    except bracex.ExpansionLimitException, ValueError, OverflowError:
        return []


class GitIgnore:
    """The ignore rules of the repository at `root`.

    The ignore files are read directly, because running git in a project can execute the project's
    programs.
    """

    def __init__(self, root: str, *, exact_case: bool = False) -> None:
        self._root = root
        # git sets `core.ignoreCase` by the same probe.
        self._ignore_case = not exact_case and is_case_insensitive(root)
        self._matchers: dict[str, PathMatcher] = {}
        self._shared_ignore_files = [
            os.path.join(root, ".git", "info", "exclude"),
            _find_global_ignore_file(),
        ]

    def list_shared_files(self) -> list[str]:
        """Return the ignore files that apply to every path, and the config files that name one."""
        return [
            *self._shared_ignore_files,
            os.path.join(directories.get_home_directory(), ".gitconfig"),
            os.path.join(_get_git_config_directory(), "config"),
        ]

    def is_path_ignored(self, path: str) -> bool:
        """Return whether `path` or one of its ancestors below the root is ignored."""
        if not is_inside(path, self._root):
            return False
        ancestors = list(directories.iter_ancestors(path, self._root))[:-1]
        return any(self.is_entry_ignored(ancestor) for ancestor in reversed(ancestors))

    def is_entry_ignored(self, path: str) -> bool:
        """Return whether a pattern matches `path`. The caller must have checked its ancestors."""
        parents = directories.iter_ancestors(os.path.dirname(path), self._root)
        sources = [(directory, os.path.join(directory, ".gitignore")) for directory in parents]
        slash = "/" if os.path.isdir(path) else ""
        for directory, file in (
            *sources,
            *((self._root, file) for file in self._shared_ignore_files),
        ):
            is_match = self._get_matcher(file)(make_relative_posix_path(path, directory) + slash)
            if is_match is not None:
                return is_match
        return False

    def _get_matcher(self, file: str) -> PathMatcher:
        if file not in self._matchers:
            self._matchers[file] = compile_matcher(
                self._read_patterns(file), ignore_case=self._ignore_case
            )
        return self._matchers[file]

    def _read_patterns(self, file: str) -> tuple[str, ...]:
        text = ""
        with IgnoreOSError("gitignore.unreadable"), suppress(FileNotFoundError):
            text = read_bytes(file, _IGNORE_FILE_LIMIT).decode("utf-8-sig", errors="replace")
        return tuple(text.splitlines())


def _find_global_ignore_file() -> str:
    if git_path := find_program("git"):
        # The resident process runs only its own git, and with its own variables.
        if git_path not in RESIDENT_PROGRAMS or "GIT_CONFIG_GLOBAL" in os.environ:
            require_calling_process()
        command = [git_path, "config", "--global", "--includes", "--path", "core.excludesFile"]
        with suppress(OSError, subprocess.SubprocessError):
            result = subprocess.run(
                command, cwd=os.sep, stdin=subprocess.DEVNULL, capture_output=True, timeout=5
            )
            if result.returncode == 0:
                return os.fsdecode(result.stdout.strip())
    return os.path.join(_get_git_config_directory(), "ignore")


def _get_git_config_directory() -> str:
    config_home = os.environ.get("XDG_CONFIG_HOME") or os.path.join(
        directories.get_home_directory(), ".config"
    )
    return os.path.join(config_home, "git")

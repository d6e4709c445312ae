"""Tests whether a `paths` pattern matches any file, listing as few directories as possible."""

import re
from collections.abc import Iterator
from itertools import chain, tee

from skillsd.format.findings import LimitExceededError
from skillsd.format.values import build_gitignore_lines
from skillsd.system.paths import make_relative_posix_path
from skillsd.system.walk import DirectoryWalk, Entry, has_excluded_name
lazy from skillsd.system.globs import compile_matcher

#: A walk that exceeds this many entries counts as a match, because it cannot rule one out.
_ENTRY_LIMIT = 100_000


class ProjectFiles:
    """A cache of directory listings and pattern matches for a project."""

    def __init__(self) -> None:
        self._match_cache: dict[tuple[str, str], bool] = {}
        self._walks: dict[str, tuple[DirectoryWalk, Iterator[list[Entry]]]] = {}

    def clear_listings(self) -> None:
        """Discard the directory listings and keep the match results, which are small."""
        self._walks = {}

    def has_matching_file(self, pattern: str, base: str) -> bool:
        """Return whether `pattern` matches a file under `base`, or a limit prevents the search."""
        if (pattern, base) not in self._match_cache:
            try:
                lines = build_gitignore_lines((pattern,))
            except LimitExceededError:
                lines = ()
            self._match_cache[pattern, base] = not lines or self._has_gitignore_match(lines, base)
        return self._match_cache[pattern, base]

    def _has_gitignore_match(self, lines: tuple[str, ...], base: str) -> bool:
        """Return whether gitignore `lines` match a file under `base`, or a walk is truncated."""
        roots = {root for line in lines for root in self._find_search_roots(line, base)}
        if not roots:
            return False
        is_match = compile_matcher(lines)
        for root in roots:
            walk, listings = self._replay_walk(root)
            for entry in chain.from_iterable(listings):
                if not entry.is_dir(follow_symlinks=False):
                    if is_match(make_relative_posix_path(entry.path, base)):
                        return True
                # An excluded directory is not traversed, so only its path is matched.
                elif has_excluded_name(entry) and is_match(
                    make_relative_posix_path(entry.path, base) + "/"
                ):
                    return True
            if walk.truncated:
                return True
        return False

    def _find_search_roots(self, line: str, base: str) -> list[str]:
        """Return the directories that the literal prefix of `line` names, ignoring case."""
        directories = [base]
        for segment in line.strip("/").split("/")[:-1]:
            if not re.fullmatch(r"[\w.@ -]+", segment, re.A):
                break
            directories = [
                entry.path
                for directory in directories
                for entry in next(self._replay_walk(directory)[1])
                if entry.name.lower() == segment.lower()
            ]
        return directories

    def _replay_walk(self, root: str) -> tuple[DirectoryWalk, Iterator[list[Entry]]]:
        """Return the walk of `root` and its listings. All patterns share one lazy traversal."""
        if root not in self._walks:
            walk = DirectoryWalk(root, _ENTRY_LIMIT)
            self._walks[root] = walk, (entries for _, entries in walk.iter_listings())
        walk, listings = self._walks[root]
        unconsumed, replay = tee(listings)
        self._walks[root] = walk, unconsumed
        return walk, replay

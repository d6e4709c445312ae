"""Matches a file against a skill's `paths`."""

from collections.abc import Iterable
from functools import lru_cache
from itertools import groupby

from skillsd.format.values import build_gitignore_lines
from skillsd.system.globs import PathMatcher, compile_matcher
from skillsd.system.paths import make_relative_posix_path


@lru_cache(maxsize=16384)
def _compile_pattern_groups(patterns: tuple[str, ...]) -> list[tuple[bool, PathMatcher]]:
    """Return `(is_negated, matcher)` for each run of patterns of one polarity, last run first.

    Negations are compiled as positive patterns, because under git's precedence a negated
    directory does not exclude a file that an earlier pattern matches by name.
    """
    groups = []
    for is_negated, lines in groupby(
        build_gitignore_lines(patterns), lambda line: line.startswith("!")
    ):
        groups.append(
            (is_negated, compile_matcher(tuple(line.removeprefix("!") for line in lines)))
        )
    return groups[::-1]


def matches_paths(patterns: tuple[str, ...], file: str, bases: Iterable[str]) -> bool:
    """Return whether the last pattern that matches `file` or a parent directory is positive.

    Each pattern is matched relative to every directory in `bases`.
    """
    relative_paths = [make_relative_posix_path(file, base) for base in bases]
    for is_negated, matches in _compile_pattern_groups(patterns):
        if any(map(matches, relative_paths)):
            return not is_negated
    return False

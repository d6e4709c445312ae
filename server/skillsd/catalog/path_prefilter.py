"""A substring prefilter that rejects most `paths` for a file before any pattern is compiled."""

import re
from functools import lru_cache

from skillsd.format.values import build_gitignore_lines


@lru_cache(maxsize=16384)
def _extract_required_literals(patterns: tuple[str, ...]) -> tuple[str, ...]:
    """Return the longest literal of each line of `patterns` that a matching path must contain."""
    prefixes = (re.split(r"[\[\\]", line)[0] for line in build_gitignore_lines(patterns))
    return tuple(max(re.findall(r"[a-z0-9_.-]*", line.lower()), key=len) for line in prefixes)


def can_match_path(patterns: tuple[str, ...], file: str) -> bool:
    """Return whether `file` may match `patterns`. The caller must confirm True by a full match."""
    if not (file.isascii() and "".join(patterns).isascii()):
        return True
    return any(map(file.lower().__contains__, _extract_required_literals(patterns)))

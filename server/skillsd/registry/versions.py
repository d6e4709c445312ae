"""Ordering of version strings, by Semantic Versioning or by PEP 440."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

lazy from packaging.version import InvalidVersion, Version

# Any number of release components is accepted. A pre-release needs two, so a date is not one.
_SEMANTIC_VERSION_PATTERN = re.compile(
    r"[vV]?(?!\d+-)(\d+(?:\.\d+)*)(?:-([0-9A-Za-z.-]+))?(?:\+[0-9A-Za-z.-]+)?", re.ASCII
)


def find_latest_index(versions: Sequence[str]) -> int:
    """Return the index of the highest of `versions`, which are listed last published first.

    Ties resolve to the lowest index. The result is 0 if they are not all comparable.
    """
    if len(versions) < 2 or (keys := _build_sort_keys(versions)) is None:
        return 0
    return max(range(len(keys)), key=keys.__getitem__)


def is_lower_version(version: str, other: str) -> bool:
    return version != other and find_latest_index([version, other]) == 1


def _build_sort_keys(versions: Sequence[str]) -> Sequence[Any] | None:
    # PEP 440 rejects `2.0.0-next.1`, and reads `2.0.0-1` as a release after 2.0.0.
    if all(keys := list(map(_build_semantic_key, versions))):
        return keys
    try:
        return list(map(Version, versions))
    except InvalidVersion:
        return None


@lru_cache(maxsize=4096)
def _build_semantic_key(version: str) -> tuple[Any, ...] | None:
    match = _SEMANTIC_VERSION_PATTERN.fullmatch(version)
    return match and (Version(match[1]), not match[2], _split_prerelease(match[2]))


def _split_prerelease(label: str | None) -> list[tuple[bool, int | str]]:
    """Split the pre-release `label` into sort keys, in which numbers sort below text.

    Unlike in the specification, `rc10` sorts above `rc9`.
    """
    parts = re.findall(r"\d+|[^\d.]+", label or "")
    return [(False, int(part)) if part.isdigit() else (True, part) for part in parts]

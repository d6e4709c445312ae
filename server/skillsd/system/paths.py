"""Path comparison that is correct on file systems that ignore case or Unicode normalization.

Compared paths are absolute and normalized. Symbolic links are not resolved here.
"""

import os
from collections.abc import Iterable
lazy from unicodedata import normalize

from skillsd.errors import ErrorCode, SkillsdError


def to_strings(parameter: str, values: object) -> list[str]:
    """Return `values`, the argument for `parameter`, as a list of strings.

    A single string or path is one element. Raise `invalid-argument` for an element of another type.
    """
    if isinstance(values, str | bytes | os.PathLike) or not isinstance(values, Iterable):
        values = [values]
    strings = []
    for value in values:
        string = os.fspath(value) if isinstance(value, os.PathLike) else value
        if not isinstance(string, str):
            raise SkillsdError(
                ErrorCode.INVALID_ARGUMENT,
                f"Each value of `{parameter}` must be a string or a path; "
                f"got {type(string).__name__}.",
            )
        strings.append(string)
    return strings


def fold_path(path: str) -> str:
    """Return the form shared by all path variants that some file system treats as equal."""
    return path.lower() if path.isascii() else normalize("NFC", path.casefold())


def canonicalize_path(path: str) -> str:
    """Return `path` with each component spelled as its directory stores it.

    A component that does not exist is folded if its directory ignores case.
    """
    drive, root, tail = os.path.splitroot(path)
    canonical = os.path.normcase(drive) + root
    for name in filter(None, tail.split(os.sep)):
        canonical = os.path.join(canonical, _get_stored_name(canonical, name))
    return canonical


def _get_stored_name(directory: str, name: str) -> str:
    if not os.path.lexists(os.path.join(directory, name)):
        return fold_path(name) if is_case_insensitive(directory) else name
    if name.isascii() and not _has_swapped_case_alias(directory, name):
        return name
    names, folded = _list_names(directory), fold_path(name)
    if name in names:
        return name
    return next((stored for stored in names if fold_path(stored) == folded), folded)


def _has_swapped_case_alias(directory: str, name: str) -> bool:
    return name.swapcase() != name and os.path.lexists(os.path.join(directory, name.swapcase()))


def _list_names(directory: str) -> list[str]:
    try:
        return os.listdir(directory)
    except OSError, ValueError:
        return []


def is_case_insensitive(directory: str) -> bool:
    """Return whether the file system ignores letter case in `directory`.

    The probe uses `directory`, or its nearest ancestor that has an entry with an ASCII letter.
    """
    while True:
        names = _list_names(directory)
        for name in names:
            if name.isascii() and name.swapcase() != name:
                return name.swapcase() not in names and _has_swapped_case_alias(directory, name)
        if (parent := os.path.dirname(directory)) == directory:
            return False
        directory = parent


def is_same_path(first: str, second: str) -> bool:
    """Return whether both paths name one directory entry. Only near matches cause I/O."""
    if first == second:
        return True
    if fold_path(first) != fold_path(second):
        return False
    return canonicalize_path(first) == canonicalize_path(second)


def is_inside(path: str, directory: str) -> bool:
    """Return whether `path` is `directory` or below it. Only near matches cause I/O."""
    prefix = directory.rstrip(os.sep) + os.sep
    if path == directory or path.startswith(prefix):
        return True
    if not fold_path(path + os.sep).startswith(fold_path(prefix)):
        return False
    ancestor = os.sep.join(path.split(os.sep)[: prefix.count(os.sep)])
    return is_same_path(ancestor + os.sep, prefix)


def make_relative_posix_path(path: str, directory: str) -> str:
    """Return `path`, which is inside `directory`, relative to it and with `/` separators."""
    if path.startswith(directory):
        return path[len(directory) :].lstrip(os.sep).replace(os.sep, "/")
    return "/".join(path.split(os.sep)[directory.rstrip(os.sep).count(os.sep) + 1 :])


class PathMap[Value]:
    """A mapping whose keys are compared with `is_same_path`. A later entry wins."""

    def __init__(self, entries: Iterable[tuple[str, Value]] = ()) -> None:
        self._entries: dict[str, dict[str, Value]] = {}
        self.update(entries)

    def update(self, entries: Iterable[tuple[str, Value]]) -> None:
        for path, value in entries:
            self._entries.setdefault(fold_path(path), {})[path] = value

    def get(self, path: str) -> Value | None:
        candidates = self._entries.get(fold_path(path))
        if candidates is None:
            return None
        if path in candidates:
            return candidates[path]
        return next((value for key, value in candidates.items() if is_same_path(key, path)), None)

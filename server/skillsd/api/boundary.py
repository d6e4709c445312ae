"""Argument validation and error conversion, shared by the use cases that `Host` exposes."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from skillsd.catalog.workspace import StrPath, Workspace
from skillsd.errors import ErrorCode, SkillsdError


def check_choice(parameter: str, value: object, choices: Sequence[str]) -> None:
    """Raise `invalid-argument` unless `value`, the argument for `parameter`, is in `choices`."""
    if value not in choices:
        message = f"`{parameter}` must be one of {', '.join(choices)}; got {value!r:.100}."
        raise SkillsdError(ErrorCode.INVALID_ARGUMENT, message)


def resolve_path(workspace: Workspace, path: StrPath) -> str:
    """Return `path` as an absolute path, with `~` expanded, relative to `workspace.start`."""
    return os.path.normpath(os.path.join(workspace.start, os.path.expanduser(path)))


@contextmanager
def convert_os_errors() -> Iterator[None]:
    """Convert an `OSError` in the block to `io-error`.

    `BrokenPipeError` propagates unchanged, because it concerns the caller's output stream.
    """
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise SkillsdError.from_os_error(error) from error

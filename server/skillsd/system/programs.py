"""Lookup of installed programs. The working directory, which a project controls, is never used."""

import errno
import os
import sys
from collections.abc import Iterator
lazy import shutil

from skillsd.errors import ErrorCode, SkillsdError

_BASH_VARIABLE = "SKILLSD_BASH"


def find_program(name: str, search_path: str | None = None) -> str | None:
    """Return the absolute path of the program `name`, or None if it is not installed.

    `search_path` defaults to `PATH`. Its relative and empty entries are skipped.
    """
    return next(iter_programs(name, search_path), None)


def iter_programs(name: str, search_path: str | None = None) -> Iterator[str]:
    """Yield each match of `name` in `search_path`. An absolute `name` matches only itself."""
    if os.path.dirname(name):
        candidates = [name]
    else:
        directories = os.get_exec_path(None if search_path is None else {"PATH": search_path})
        candidates = [os.path.join(directory, name) for directory in directories]
    # Given a bare name on Windows, `which` would search the working directory first.
    return filter(None, map(shutil.which, filter(os.path.isabs, candidates)))


def resolve_program(command: str, search_path: str | None = None) -> str:
    """Return the path of a bare `command`, for a library that would search the working directory.

    A `command` with a directory is returned unchanged. Raise `FileNotFoundError` if none is found.
    """
    if path := command if os.path.dirname(command) else find_program(command, search_path):
        return path
    raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), command)


def normalize_program_name(path: str) -> str:
    """Return the name by which a shell finds the program at `path`: `rm` for `/bin/rm.exe`.

    The default file systems of Windows and macOS ignore case, so `RM` is `rm` there.
    """
    if sys.platform == "win32":
        path = path.replace(os.sep, "/")
    name = path.rpartition("/")[2]
    return (name if sys.platform == "linux" else name.lower()).removesuffix(".exe")


def find_bash() -> str | None:
    """Return the path of the bash that runs commands and hooks, or None if there is none."""
    if configured_path := os.environ.get(_BASH_VARIABLE):
        return find_program(os.path.expanduser(configured_path))
    if sys.platform == "win32":
        return next(filter(None, map(find_program, _iter_git_bash_candidates())), None)
    return find_program("bash")


def _iter_git_bash_candidates() -> Iterator[str]:
    """Yield the possible paths of Git's bash. The `bash` on `PATH` is usually WSL's launcher."""
    configured_path = os.environ.get("CLAUDE_CODE_GIT_BASH_PATH", "")
    if os.path.basename(configured_path).lower() in ("bash", "bash.exe"):
        yield configured_path
    # Git installs git.exe in `cmd`, `bin` and `mingw64\bin`.
    for git_path in iter_programs("git.exe"):
        prefix = os.path.dirname(os.path.dirname(git_path))
        yield os.path.join(prefix, "bin", "bash.exe")
        yield os.path.join(os.path.dirname(prefix), "bin", "bash.exe")
    for variable, directory in (
        ("ProgramFiles", "Git"),
        ("ProgramFiles(x86)", "Git"),
        ("LOCALAPPDATA", r"Programs\Git"),
    ):
        yield os.path.join(os.environ.get(variable, ""), directory, "bin", "bash.exe")


def require_bash() -> str:
    """Return the result of `find_bash`. Raise `command-failed` if it is None."""
    if bash_path := find_bash():
        return bash_path
    if configured_path := os.environ.get(_BASH_VARIABLE):
        message = (
            f"{_BASH_VARIABLE} must be the absolute path of bash; got {configured_path!r}, which "
            "is not an installed program. Correct or unset the variable."
        )
    elif sys.platform == "win32":
        message = (
            "Git Bash was not found. Install Git for Windows to run commands, or set "
            f"{_BASH_VARIABLE} to the path of bash.exe."
        )
    else:
        message = "The `bash` executable is not on PATH. Install bash to run commands."
    raise SkillsdError(ErrorCode.COMMAND_FAILED, message)

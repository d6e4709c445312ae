"""Conversion of the several spellings that a path has on Windows. Elsewhere a path has only one."""

import os
import posixpath
import re
import sys
lazy import tempfile

lazy from skillsd.system.programs import find_bash

IS_WINDOWS = sys.platform == "win32"
#: A device that does not exist, so a lookup of a path below it fails without network access.
_UNREACHABLE_DEVICE = r"\\.\unmapped-network-path"
_SHELL_DRIVE_PATTERN = r"(?i)(?:(?:/proc)?/cygdrive)?/([a-z])(?:/|$)"


def normalize_path(path: str) -> str:
    r"""Return the absolute `path` without redundant separators and `.` or `..` components.

    On Windows, also capitalize the drive letter, and remove what the system ignores when it opens
    a file: a `\\?\` prefix, trailing dots and spaces, and the name of a data stream.
    """
    path = os.path.normpath(path)
    if not IS_WINDOWS:
        return path
    path = re.sub(r"(?i)^\\\\[?.]\\UNC\\", r"\\\\", path)
    drive, root, tail = os.path.splitroot(re.sub(r"(?i)^\\\\[?.]\\(?=[a-z]:)", "", path))
    names = (name.partition(":")[0].rstrip(". ") for name in tail.split(os.sep))
    return (drive.upper() if len(drive) == 2 else drive) + root + os.sep.join(filter(None, names))


def join_untrusted_path(directory: str, path: str) -> str:
    r"""Return `path`, which a skill, project or model wrote, joined to `directory`.

    Windows sends the user's credentials to the server of any `\\server\share` path that is looked
    up. So a path on a share other than that of `directory` or the home directory is moved to a
    device that does not exist.
    """
    joined_path = os.path.join(directory, path)
    if not IS_WINDOWS:
        return joined_path
    drive, *local_drives = (
        os.path.splitdrive(normalize_path(candidate))[0].lower()
        for candidate in (joined_path, directory, os.path.expanduser("~"), _UNREACHABLE_DEVICE)
    )
    if not drive.startswith(os.sep) or drive in local_drives:
        return joined_path
    return _UNREACHABLE_DEVICE + normalize_path(joined_path)[1:]


def resolve_shell_path(working_directory: str, path: str) -> str:
    """Return the absolute native path that the word `path` names for bash in `working_directory`.

    Git Bash has the drives at `/c` and `/d`, the temporary directory at `/tmp`, and its own
    installation at `/`.
    """
    path = path.replace("\0", "")
    native_path = join_untrusted_path(working_directory, path)
    if not IS_WINDOWS or re.match(r"[a-zA-Z]:|\\|//[^/]", path):
        return native_path
    if path == "/dev/null":
        return os.devnull
    shell_directory = re.sub(r"^([a-zA-Z]):", r"/\1", working_directory)
    shell_path = posixpath.normpath(posixpath.join(shell_directory, path).replace(os.sep, "/"))
    if drive_match := re.match(_SHELL_DRIVE_PATTERN, shell_path):
        return os.path.normpath(f"{drive_match[1].upper()}:/{shell_path[drive_match.end() :]}")
    if not path.startswith("/"):
        return native_path
    if re.match(r"/tmp(/|$)", shell_path):
        return os.path.normpath(tempfile.gettempdir() + shell_path.removeprefix("/tmp"))
    bash_path = find_bash() or r"C:\Program Files\Git\bin\bash.exe"
    return os.path.normpath(os.path.dirname(os.path.dirname(bash_path)) + shell_path)


def split_drive_pattern(pattern: str) -> tuple[str, str] | None:
    r"""Return the drive's root directory and the rest of an absolute `pattern` that names a drive.

    `/c/a`, `/C:/a`, `C:/a` and `C:\a` all give `("C:\", "/a")`. Return None for any other pattern,
    and on other platforms.
    """
    match = IS_WINDOWS and re.match(r"(?i)(?:/?([a-z]):|/([a-z]))(?=[\\/]|$)", pattern)
    if not match:
        return None
    return f"{(match[1] or match[2]).upper()}:\\", pattern[match.end() :].replace("\\", "/")

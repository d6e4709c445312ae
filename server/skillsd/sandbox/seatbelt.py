"""Builds the Seatbelt command line that confines a program on macOS."""

import os
from collections.abc import Mapping, Sequence

from skillsd.sandbox.mounts import SandboxMounts

_MACOS_SYSTEM_PATHS = (
    *("/bin", "/sbin", "/usr/bin", "/usr/lib", "/usr/libexec", "/usr/share", "/System/Library"),
    *("/System/Volumes/Preboot", "/Library/Developer/CommandLineTools", "/private/var/select"),
    *(
        f"{homebrew_prefix}/{name}"
        for homebrew_prefix in ("/opt/homebrew", "/usr/local")
        for name in ("Cellar", "opt")
    ),
    *("/private/var/db/dyld", "/private/var/db/timezone", "/dev/fd"),
)
EXECUTABLE = "/usr/bin/sandbox-exec"
REMEDIATION = "Seatbelt cannot start inside another sandbox: run skillsd outside it."
_BASE_PROFILE = """(version 1)
(deny default)
(allow process-fork process-exec sysctl-read file-read-metadata)
(allow signal process-info* (target same-sandbox))
(allow file-read* (literal "/") (literal "/dev/random") (literal "/dev/urandom"))
(allow file-read* file-write-data (literal "/dev/null") (literal "/dev/zero") (subpath "/dev/fd"))
"""


def build_command(
    mounts: SandboxMounts, argv: Sequence[str], report_path: str = os.devnull
) -> list[str]:
    """Return the command that confines `argv` and writes its process group id to `report_path`.

    Paths are parameters, never profile text.
    """
    exposed_paths, substitutes = [], {}
    for path, copy_path in mounts.filtered_copies.items():
        for directory, subdirectories, files in os.walk(copy_path):
            original = os.path.normpath(os.path.join(path, os.path.relpath(directory, copy_path)))
            exposed_paths += [os.path.join(original, file) for file in files]
            # Seatbelt cannot filter a listing. If it would show a restricted name, the arguments
            # name the copy instead.
            if _has_only_entries(original, {*subdirectories, *files}):
                exposed_paths.append(original)
            else:
                substitutes[path] = copy_path
    rules = [
        ("file-read*", "subpath", path)
        for path in (*_MACOS_SYSTEM_PATHS, *mounts.read_only_paths.values(), *substitutes.values())
    ]
    rules += [("file-read*", "literal", path) for path in exposed_paths]
    rules += [
        ("file-read* file-write*", "subpath", directory)
        for directory in (mounts.working_directory, mounts.temporary_directory)
    ]
    rules = [(f"allow {actions}", kind, path) for actions, kind, path in rules]
    rules += [("deny file-read*", "subpath", path) for path in mounts.masked_paths]
    profile, options = _BASE_PROFILE, []
    for index, (actions, kind, path) in enumerate(rules):
        profile += f'({actions} ({kind} (param "P{index}")))\n'
        options += ["-D", f"P{index}={os.path.realpath(path)}"]
    launcher = ["/bin/sh", "-c", 'echo "process-group $$" >"$0"; exec "$@"', report_path]
    arguments = [_substitute_path(argument, substitutes) for argument in argv]
    return [*launcher, EXECUTABLE, *options, "-p", profile, *arguments]


def _has_only_entries(directory: str, names: set[str]) -> bool:
    try:
        return names.issuperset(os.listdir(directory))
    except OSError:
        return False


def _substitute_path(argument: str, substitutes: Mapping[str, str]) -> str:
    """Return `argument` with its operand or option value replaced, if `substitutes` has it."""
    value = argument.partition("=")[2] if argument.startswith("-") else argument
    return argument.removesuffix(value) + substitutes.get(os.path.normpath(value), value)

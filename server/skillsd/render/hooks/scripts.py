"""Finds defects in the script that a hook runs, for the runtime, `check` and `doctor`."""

import os
import re
import sys
from collections.abc import Mapping

from skillsd.format.hooks import HookScript
from skillsd.system.files import read_bytes
from skillsd.system.windows_paths import join_untrusted_path

_SIZE_LIMIT = 4 << 20
# A lone `$` starts any other expansion, whose value is unknown.
_VARIABLE_PATTERN = r"\$(?:(\w+)|<(\w+)>|\{(\w+)(?::?[-?][^{}]*)?\}|)"


def resolve_script_path(
    script: HookScript, variables: Mapping[str, str], working_directory: str | None
) -> str | None:
    """Return the absolute path of `script`, or None if a variable or the directory is unknown."""
    path = re.sub(
        _VARIABLE_PATTERN,
        lambda match: variables.get(match[match.lastindex or 0], "\0"),
        script.path,
    )
    path = os.path.expanduser(path) if "\0" not in path else "\0"
    if "\0" in path or (working_directory is None and not os.path.isabs(path)):
        return None
    return os.path.normpath(join_untrusted_path(working_directory or "", path))


def find_script_defect(script: HookScript, path: str) -> str | None:
    """Return why `script`, located at `path`, cannot run as intended, or None if it can."""
    if not os.path.isfile(path):
        return f"`{script.path}` does not exist"
    if script.launch_mode == "direct" and sys.platform != "win32" and not os.access(path, os.X_OK):
        return f"`{script.path}` has no executable bit; add it with `chmod +x`"
    try:
        data = read_bytes(path, _SIZE_LIMIT)
    except OSError:  # a large compiled program
        return None
    is_interpreted = script.launch_mode == "shell" or data.startswith(b"#")
    # Other interpreters accept CRLF, unless the kernel has to read a `#!` line for them.
    if (
        script.launch_mode != "interpreter"
        and is_interpreted
        and data.partition(b"\n")[0][-1:] == b"\r"
    ):
        return f"`{script.path}` has CRLF line endings; convert them to LF"
    return None

"""Finds script interpreters, and the paths that each of them requires."""

import os
import re
import sys
from contextlib import suppress
from typing import NamedTuple

from skillsd.system.files import read_bytes
from skillsd.system.programs import find_program, iter_programs

_FRAMEWORK_VERSION_PATTERN = re.compile(r"\.framework/Versions/[^/]+$")


class Interpreter(NamedTuple):
    """An installed interpreter."""

    #: The unresolved path. A virtual environment is detected from it, not from `real_path`.
    path: str
    real_path: str
    #: The program and its libraries. Never an installation prefix, which may be a home directory.
    required_paths: tuple[str, ...]


def find_interpreter(program: str, configured_path: str = "") -> Interpreter | None:
    """Return the interpreter at `configured_path`, or else `program` on `PATH`, or None."""
    if configured_path:
        candidates = [find_program(os.path.expanduser(configured_path))]
    else:
        candidates = [*iter_programs(program)]
        if program == "python3":
            candidates.append(sys.executable)
    path = next(
        (
            candidate
            for candidate in candidates
            if candidate and not _is_version_manager_shim(candidate)
        ),
        None,
    )
    if path is None:
        return None
    path, real_path = os.path.abspath(path), os.path.realpath(path)
    prefixes = [_get_install_prefix(real_path)]
    venv_config_path = os.path.join(_get_install_prefix(path), "pyvenv.cfg")
    required_paths = [real_path]
    with suppress(OSError):
        home_match = re.search(
            r"^home\s*=\s*(.+)", os.fsdecode(read_bytes(venv_config_path, 1 << 16)), re.M
        )
        prefixes += [
            _get_install_prefix(path),
            *([os.path.dirname(home_match[1].strip())] if home_match else []),
        ]
        required_paths.append(venv_config_path)
    required_paths += [
        os.path.join(prefix, name) for prefix in prefixes for name in ("lib", "lib64")
    ]
    # A macOS framework build keeps its shared library and its real executable beside `lib`.
    required_paths += [prefix for prefix in prefixes if _FRAMEWORK_VERSION_PATTERN.search(prefix)]
    return Interpreter(
        path, real_path, tuple(filter(os.path.exists, dict.fromkeys(required_paths)))
    )


def _get_install_prefix(program: str) -> str:
    return os.path.dirname(os.path.dirname(program))


def _is_version_manager_shim(path: str) -> bool:
    """Return whether `path` is a version manager's shim, or is unreadable.

    A shim requires the home directory, which the sandbox does not expose.
    """
    if os.path.basename(os.path.dirname(path)) == "shims":
        return True
    with suppress(OSError), open(path, "rb") as file:
        return file.read(2) == b"#!"
    return True

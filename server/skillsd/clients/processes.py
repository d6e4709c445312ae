"""Finds the command line of the client that has started this hook."""

import os
from contextlib import suppress
from typing import NamedTuple

import psutil

from skillsd.system.effects import require_calling_process


class Ancestor(NamedTuple):
    arguments: list[str]
    #: In seconds since the epoch.
    start_time: float


def find_ancestor(program_name: str) -> Ancestor:
    """Return the nearest ancestor process that runs `program_name`, or one with no arguments."""
    require_calling_process()
    for process in psutil.Process().parents():
        with suppress(psutil.Error):
            argv: list[str] = process.cmdline()
            for index, argument in enumerate(argv):
                name = os.path.splitext(os.path.basename(argument))[0]
                # In the hook's own command line, the name follows `--client`.
                if name == program_name and argv[index - 1] != "--client":
                    return Ancestor(argv[index:], process.create_time())
    return Ancestor([], 0.0)

"""Selects the sandbox that confines a program: bubblewrap on Linux, Seatbelt on macOS."""

import os
import sys
import tempfile
from collections.abc import Sequence

from skillsd.errors import ErrorCode, SkillsdError
from skillsd.sandbox import bubblewrap, seatbelt
from skillsd.sandbox.mounts import SandboxMounts
from skillsd.system.processes import ProcessSpec, run_process
from skillsd.system.programs import find_program
from skillsd.system.text import collapse_to_line

SYSTEM_PATH = "/usr/local/bin:/usr/bin:/bin"


def build_sandbox_command(
    mounts: SandboxMounts, argv: Sequence[str], report_path: str = os.devnull
) -> list[str]:
    """Return the command that runs `argv` in a sandbox with `mounts`, or raise `no-sandbox`.

    The command writes the id of the sandbox's first process to `report_path`.
    """
    if sys.platform == "darwin" and os.path.exists(seatbelt.EXECUTABLE):
        return seatbelt.build_command(mounts, argv, report_path)
    executable = find_program("bwrap") if sys.platform == "linux" else None
    if executable is None:
        raise SkillsdError(
            ErrorCode.NO_SANDBOX,
            "Scripts require a sandbox, but neither `bwrap` nor `sandbox-exec` is available. "
            "On Linux install bubblewrap, for example "
            "with `apt install bubblewrap` or `dnf install bubblewrap`. On Windows use WSL 2.",
        )
    return bubblewrap.build_command(executable, mounts, argv, report_path)


def require_sandbox() -> str:
    """Return the sandbox's name after a successful test run, or raise `no-sandbox`."""
    with tempfile.TemporaryDirectory(prefix="skillsd-script-") as directory:
        argv = build_sandbox_command(SandboxMounts(directory, directory), ["/bin/sh", "-c", ":"])
        process_result = run_process(ProcessSpec(argv, directory, {}, 10))
    is_seatbelt = seatbelt.EXECUTABLE in argv
    if process_result.exit_code:
        stderr = collapse_to_line(process_result.stderr.decode(errors="replace"), 300)
        raise SkillsdError(
            ErrorCode.NO_SANDBOX,
            f"The sandbox failed to start (exit code {process_result.exit_code}): {stderr} "
            + (seatbelt.REMEDIATION if is_seatbelt else bubblewrap.build_remediation()),
        )
    return "Seatbelt" if is_seatbelt else "bubblewrap"

"""Runs one command for a caller, and captures its output and effects."""

import io
import sys
from collections.abc import Buffer, Callable

from skillsd.daemon.protocol import Reply, Request
from skillsd.daemon.workspaces import WorkspaceCache
from skillsd.system.effects import CallerRequired, start_deferring_effects

#: Runs the command in `sys.argv`, and returns its exit code.
type CommandFunction = Callable[[], int]


class _CapturedStream(io.RawIOBase):
    """Appends what is written to the caller's file `descriptor` to `writes`."""

    name = "<caller>"

    def __init__(
        self, descriptor: int, writes: list[tuple[int, bytes]], *, is_terminal: bool = False
    ) -> None:
        self._descriptor, self._writes, self._is_terminal = descriptor, writes, is_terminal

    def writable(self) -> bool:
        return True

    def isatty(self) -> bool:
        return self._is_terminal

    def write(self, buffer: Buffer, /) -> int:
        data = bytes(buffer)
        self._writes.append((self._descriptor, data))
        return len(data)

    def open_text(self) -> io.TextIOWrapper:
        return io.TextIOWrapper(self, "utf-8", "backslashreplace", write_through=True)


def execute_request(
    request: Request, run_command: CommandFunction, cache: WorkspaceCache
) -> Reply | None:
    """Return the reply to `request`, or None if the caller must run the command itself."""
    arguments, working_directory, variables, data, column_count = request
    if column_count:
        variables = {"COLUMNS": str(column_count)} | variables
    writes: list[tuple[int, bytes]] = []
    effects = start_deferring_effects()
    original_values = sys.argv, sys.stdin, sys.stdout, sys.stderr
    sys.argv, sys.stdin = ["skillsd", *arguments], io.TextIOWrapper(io.BytesIO(data))
    sys.stdout = _CapturedStream(1, writes, is_terminal=column_count is not None).open_text()
    sys.stderr = _CapturedStream(2, writes).open_text()
    try:
        with cache.enter_caller(working_directory, variables):
            exit_code = run_command()
    except CallerRequired, OSError:
        return None
    finally:
        sys.argv, sys.stdin, sys.stdout, sys.stderr = original_values
    # A failure may be particular to this process, and a hook reports one only on stderr.
    has_failed = arguments[0] == "hook" and any(descriptor == 2 for descriptor, _ in writes)
    # The caller can replace only one state file atomically.
    if has_failed or sum(effect[0] == "replace_state" for effect in effects) > 1:
        return None
    return exit_code, writes, effects

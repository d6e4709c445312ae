"""Logs when the tool calls of clients' models ran, to find the files that they may have written.

There is one file for each project and day. A line is `start|end CALL_ID TIME`.
"""

import os
import time
from collections.abc import Iterator
from contextlib import suppress

from skillsd.integration.events import ClientEvent
from skillsd.integration.state import compute_checksum, get_state_directory
from skillsd.settings.trust import find_project_root
from skillsd.system.directories import make_path_key
from skillsd.system.effects import append_to_file
from skillsd.system.files import read_bytes

FORMAT_VERSION = 1
_SECONDS_PER_DAY = 24 * 3600
_SIZE_LIMIT = 64 << 20
#: The assumed duration of a call without an end, which most clients omit after a failure.
_DEFAULT_DURATION_SECONDS = 120


def _get_log_path(root: str, timestamp: float) -> str:
    name = f"{make_path_key(root)}-{int(timestamp // _SECONDS_PER_DAY)}.v{FORMAT_VERSION}.log"
    return os.path.join(get_state_directory(), name)


def log_calls(start_directory: str, event: ClientEvent) -> None:
    """Log the start or end of the calls in the tool event `event`, if they can write files."""
    if calls := [call for call in event.calls if call.kind in ("write", "shell")]:
        now, boundary = time.time(), "start" if event.kind == "before_tool" else "end"
        call_id = compute_checksum(repr((event.session_id, event.agent_id, calls)))
        path = _get_log_path(find_project_root(start_directory), now)
        append_to_file(path, f"{boundary} {call_id} {now}\n".encode())


def was_call_running(root: str, timestamp: float) -> bool:
    """Return whether a logged call was running in the project `root` at `timestamp`."""
    return any(start <= timestamp <= end for start, end in _iter_intervals(root, timestamp))


def _iter_intervals(root: str, timestamp: float) -> Iterator[tuple[float, float]]:
    """Yield the start and end time of each call within a day of `timestamp`."""
    start_times: dict[bytes, float] = {}
    for boundary, call_id, line_time in _iter_lines(root, timestamp):
        if (start := start_times.pop(call_id, None)) is not None:
            default_end = start + _DEFAULT_DURATION_SECONDS
            yield start, line_time if boundary == b"end" else min(line_time, default_end)
        if boundary == b"start":
            start_times[call_id] = line_time
    yield from ((start, start + _DEFAULT_DURATION_SECONDS) for start in start_times.values())


def _iter_lines(root: str, timestamp: float) -> Iterator[tuple[bytes, bytes, float]]:
    """Yield the fields of each line from the day before `timestamp` to the day after it."""
    for offset in (-_SECONDS_PER_DAY, 0, _SECONDS_PER_DAY):
        with suppress(OSError):
            data = read_bytes(_get_log_path(root, timestamp + offset), _SIZE_LIMIT)
            for line in data.splitlines():
                with suppress(ValueError):  # an interrupted write
                    boundary, call_id, line_time = line.split()
                    yield boundary, call_id, float(line_time)

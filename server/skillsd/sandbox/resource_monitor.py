"""Stops a script whose total process count, memory or disk usage exceeds a limit.

The kernel's limits apply per process or per file, and its process limit does not apply to root.
"""

import os
import re
import select
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from skillsd.system.files import format_byte_size, read_bytes
from skillsd.system.processes import ProcessSpec, run_process
from skillsd.system.walk import DirectoryWalk

PROCESS_LIMIT = 256
DISK_LIMIT = 1 << 30
ENTRY_LIMIT = 100_000
_POLL_INTERVAL_SECONDS = 0.1
_EXIT_TIMEOUT_SECONDS = 5


class ResourceMonitor:
    """Polls the resource usage of a sandboxed script.

    `scratch_directory` contains every path that the script can write. `report_path` is the path
    passed to `build_sandbox_command`. `memory_limit` is in bytes.
    """

    def __init__(self, scratch_directory: str, report_path: str, memory_limit: int) -> None:
        self._scratch_directory, self._report_path, self._memory_limit = (
            scratch_directory,
            report_path,
            memory_limit,
        )
        #: A description of the limit that the script exceeded, if any.
        self.exceeded_limit: str | None = None

    @contextmanager
    def enforce_limits(self, stop_processes: Callable[[], None]) -> Iterator[None]:
        """Monitor the script, and call `stop_processes` at a limit or when the context exits."""
        finished_event = threading.Event()
        threading.Thread(
            target=self._poll_usage, args=(stop_processes, finished_event), daemon=True
        ).start()
        try:
            yield
        finally:
            finished_event.set()
            stop_processes()
            self._wait_for_sandbox_exit()

    def _poll_usage(
        self, stop_processes: Callable[[], None], finished_event: threading.Event
    ) -> None:
        cpu_seconds = 0.0
        while not (
            self.exceeded_limit or finished_event.wait(max(_POLL_INTERVAL_SECONDS, 4 * cpu_seconds))
        ):
            start_time = time.thread_time()
            self.exceeded_limit = (
                self._find_exceeded_process_limit() or self._find_exceeded_file_limit()
            )
            cpu_seconds = time.thread_time() - start_time
        stop_processes()

    def _read_reported_id(self, pattern: bytes) -> int:
        with suppress(OSError):
            if match := re.search(pattern, read_bytes(self._report_path, 1 << 16)):
                return int(match[1])
        return 0

    def _read_init_pid(self) -> int:
        """Return the PID of the sandbox's first process; 0 before it starts or under Seatbelt."""
        return self._read_reported_id(rb'"child-pid": *(\d+),')

    def _list_memory_usages(self) -> list[int]:
        """Return the memory, in bytes, of each process in the sandbox."""
        if group_id := self._read_reported_id(rb"process-group (\d+)\n"):
            return _list_resident_sizes(group_id)
        proc_directory, pids = f"/proc/{self._read_init_pid()}/root/proc", []
        with suppress(OSError):
            # Until bubblewrap has changed its root, this lists the host's processes.
            if not os.path.samefile(proc_directory, "/proc"):
                pids = [name for name in os.listdir(proc_directory) if name.isdecimal()]
        return [_read_memory_usage(f"{proc_directory}/{pid}") for pid in pids]

    def _find_exceeded_process_limit(self) -> str | None:
        memory_usages = self._list_memory_usages()
        if len(memory_usages) > PROCESS_LIMIT:
            return f"{PROCESS_LIMIT} processes"
        if sum(memory_usages) > self._memory_limit:
            remediation = "Increase `scripts.memory_mib` in the user's config.toml"
            return f"{self._memory_limit >> 20} MiB of memory. {remediation}"
        return None

    def _find_exceeded_file_limit(self) -> str | None:
        walk, total_bytes = DirectoryWalk(self._scratch_directory, ENTRY_LIMIT, prune=None), 0
        for entry in walk.iter_entries():
            with suppress(OSError):
                total_bytes += entry.stat(follow_symlinks=False).st_size
            if total_bytes > DISK_LIMIT:
                return f"{format_byte_size(DISK_LIMIT)} of disk space"
        return f"{ENTRY_LIMIT:,} files" if walk.truncated else None

    def _wait_for_sandbox_exit(self) -> None:
        """Wait until every process in the sandbox has exited, or until the timeout.

        They briefly outlive a killed bubblewrap, and may still write to its directories.
        """
        if sys.platform == "linux" and (init_pid := self._read_init_pid()):
            with suppress(OSError, AttributeError), open(os.pidfd_open(init_pid), "rb") as pidfd:
                poller = select.poll()
                poller.register(pidfd)
                poller.poll(1000 * _EXIT_TIMEOUT_SECONDS)


def _list_resident_sizes(group_id: int) -> list[int]:
    """Return the resident size, in bytes, of each process in a group. macOS has no `/proc`."""
    argv = ["/bin/ps", "-A", "-o", "pgid=", "-o", "rss="]
    with suppress(OSError):
        output = run_process(ProcessSpec(argv, "/", {}, _EXIT_TIMEOUT_SECONDS)).stdout
        return [int(size) << 10 for size in re.findall(rb"(?m)^ *%d +(\d+)" % group_id, output)]
    return []


def _read_memory_usage(process_directory: str) -> int:
    """Return the proportional anonymous memory, in bytes, of the process at `process_directory`.

    Pages that forked workers share are thus counted once.
    """
    with suppress(OSError), open(f"{process_directory}/smaps_rollup", "rb") as file:
        if match := re.search(rb"^Pss_Anon: *(\d+)", file.read(), re.M):
            return int(match[1]) << 10
    return 0

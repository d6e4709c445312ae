"""Compares each benchmark result of the working tree with that of a baseline commit.

Each benchmark runs in two worker processes, one for each source tree. Only one runs at a time, and
they alternate between samples, so a drift in the machine's speed affects both equally.
"""

import io
import json
import os
import shutil
import socket
import subprocess
import sys
import tarfile
from contextlib import suppress

from benchmarks.harness import format_value, print_row
from tests.support.environment import REPOSITORY_ROOT

MAX_COST_RATIO = 1.1
_SOURCE_DIRECTORY_NAMES = ("server", "skills")


class WorkerProcess:
    """A running `benchmarks.worker`, with the results that it has sent."""

    def __init__(self, side_directory, **options):
        #: Maps `(label, size)` to `(value, unit)`.
        self.rows = {}
        self.skip_reasons = []
        self.exit_code = None
        source_directory = side_directory / "server"
        parent_socket, child_socket = socket.socketpair()
        with parent_socket, child_socket:
            options |= {
                "descriptor": child_socket.fileno(),
                "source_directory": str(source_directory),
                "scratch_directory": str(side_directory / "scratch"),
            }
            self._process = subprocess.Popen(
                [sys.executable, "-m", "benchmarks.worker", json.dumps(options)],
                cwd=REPOSITORY_ROOT,
                env=os.environ | {"PYTHONPATH": str(source_directory)},
                pass_fds=[child_socket.fileno()],
                stdout=sys.stderr,
            )
            self._channel = parent_socket.makefile("rw")
        self._receive_message()

    def __enter__(self):
        return self

    def __exit__(self, *exception_info):
        # A paused worker exits on end of file, and stops its own servers.
        with suppress(OSError):
            self._channel.close()
        self._process.wait()

    def run_until_pause(self):
        """Resume the worker, and wait until it pauses or exits."""
        if self.exit_code is None:
            self._channel.write("\n")
            self._channel.flush()
            self._receive_message()

    def _receive_message(self):
        line = self._channel.readline()
        if not line:
            self.exit_code = self._process.wait()
            return
        match json.loads(line):
            case {"kind": "row", "label": label, "size": size, "value": value, "unit": unit}:
                self.rows[label, size] = value, unit
            case {"kind": "skip", "reason": reason} if reason not in self.skip_reasons:
                self.skip_reasons.append(reason)


def export_commit(git_ref, directory):
    command = ["git", "archive", "--end-of-options", git_ref, *_SOURCE_DIRECTORY_NAMES]
    result = subprocess.run(command, cwd=REPOSITORY_ROOT, capture_output=True)
    if result.returncode:
        sys.exit(f"--against: git cannot export {git_ref!r}: {result.stderr.decode().strip()}")
    with tarfile.open(fileobj=io.BytesIO(result.stdout)) as archive:
        archive.extractall(directory, filter="data")


def copy_working_tree(directory):
    """Copy the working tree's skillsd code to `directory`, on the baseline's file system."""
    ignore = shutil.ignore_patterns("__pycache__")
    for name in _SOURCE_DIRECTORY_NAMES:
        shutil.copytree(REPOSITORY_ROOT / name, directory / name, ignore=ignore)


def compute_cost_ratio(value, baseline_value, unit):
    """Return a ratio that is above 1 if `value` is worse than `baseline_value`."""
    return baseline_value / value if unit == "/s" else value / baseline_value


class ComparisonReport:
    """A report that prints each result for the working tree and baseline, then a summary."""

    def __init__(self, git_ref):
        self._git_ref = git_ref
        self._row_count = 0
        self._regressions, self._omissions, self._failures = [], [], []

    def compare_benchmark(self, name, current, baseline):
        """Alternate between the workers `current` and `baseline` until both have exited."""
        print(f"\n### {name}\n\n| Work | Size | Working tree | {self._git_ref} | Cost ratio |")
        print("|---|--:|--:|--:|--:|", flush=True)
        workers = [current, baseline]
        while any(worker.exit_code is None for worker in workers):
            # Neither side may always go first, or the other would always find warmer caches.
            workers.reverse()
            for worker in workers:
                worker.run_until_pause()
            for key in current.rows.keys() & baseline.rows.keys():
                self._print_comparison(name, *key, current.rows.pop(key), baseline.rows.pop(key))
        reasons = dict.fromkeys(current.skip_reasons + baseline.skip_reasons)
        self._omissions += [f"{name}: {reason}" for reason in reasons]
        for side, worker in (("the working tree", current), (self._git_ref, baseline)):
            if worker.exit_code:
                self._failures.append(f"{name}: exit code {worker.exit_code} on {side}")
            for label, size in worker.rows:
                self._omissions.append(f"{name}: {label} ({size}) was measured only on {side}")

    def _print_comparison(self, name, label, size, current_row, baseline_row):
        (value, unit), (baseline_value, _) = current_row, baseline_row
        ratio = compute_cost_ratio(value, baseline_value, unit)
        ratio_cell = f"{ratio:.2f}"
        if ratio > MAX_COST_RATIO:
            self._regressions.append(f"{name}: {label} ({size}): {ratio_cell}")
            ratio_cell += " **regressed**"
        print_row(label, size, format_value(*current_row), format_value(*baseline_row), ratio_cell)
        self._row_count += 1

    def print_summary(self):
        """Print the regressions, omissions and failures, and return the exit code."""
        print(f"\n### Summary\n\nRows compared: {self._row_count}.")
        for title, lines in {
            f"Cost ratio above {MAX_COST_RATIO}": self._regressions,
            "Not compared": self._omissions,
            "Failed": self._failures,
        }.items():
            print(f"\n{title}: {len(lines)}", *(f"- {line}" for line in lines), sep="\n")
        return int(bool(self._regressions or self._failures or not self._row_count))


def compare_with_commit(git_ref, names, sizes, run_count, directory):
    """Run the benchmarks `names` on the working tree and on `git_ref`, and return the exit code."""
    # Names of equal length give both sides paths, and therefore output, of equal length.
    current_directory, baseline_directory = directory / "new", directory / "old"
    export_commit(git_ref, baseline_directory)
    copy_working_tree(current_directory)
    for side_directory in (current_directory, baseline_directory):
        (side_directory / "scratch").mkdir()
    report = ComparisonReport(git_ref)
    options = {"input_directory": str(directory), "sizes": sizes, "run_count": run_count}
    for name in names:
        with (
            WorkerProcess(current_directory, name=name, **options) as current,
            WorkerProcess(baseline_directory, name=name, **options) as baseline,
        ):
            report.compare_benchmark(name, current, baseline)
    return report.print_summary()

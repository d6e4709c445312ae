"""The language server with watchfiles, as on macOS and Windows, against the same with inotify.

On Linux, watchfiles gets its events from the kernel through inotify. The figures thus cover
skillsd's code for those platforms, and not the cost of FSEvents or of Windows' notifications.
"""

import statistics
import sys
import time

import psutil

from benchmarks import lsp_timer
from benchmarks.harness import compute_p95, time_call
from benchmarks.language_server import COMPLETION_COUNT, make_command_request
from tests.support.environment import wait_until

SERVER_SOURCE = """
from skillsd.__main__ import main
from skillsd.system import watch
watch.HAS_INOTIFY = {has_inotify}
main()
"""
#: This is long enough to include one of the rescans that cover file systems without events.
IDLE_SECONDS = 30
UNITS = {"Completion, p95": "ms", "`skillsd.preview`, p95": "ms", "Idle CPU": "ms/s"}


def run_benchmark(context):
    if not context.can_measure_internal("watchfiles in place of inotify"):
        return
    size = max(context.sizes)
    tree = context.inputs.get_generated_tree(size)
    inotify_results, results = (
        measure_server(context, tree, has_inotify) for has_inotify in (True, False)
    )
    for (label, unit), value, peer_value in zip(
        UNITS.items(), results, inotify_results, strict=True
    ):
        context.report_row(
            label, size, value, peer="inotify", peer_value=peer_value, goal=2, unit=unit
        )


def measure_server(context, tree, has_inotify):
    """Return a value for each key of `UNITS`."""
    argv = [sys.executable, "-c", SERVER_SOURCE.format(has_inotify=has_inotify), "lsp"]
    uri, invocation = (tree / "a.md").as_uri(), f"/{min((tree / '.claude/skills').iterdir()).name}"
    preview_request = make_command_request("preview", invocation=invocation)
    with lsp_timer.Client(argv, tree) as client:
        client.initialize()
        client.open_document(uri, "/")
        client.wait_for(lambda message: message.get("method") == "skillsd/activeSkills")
        process = psutil.Process(client.process.pid)
        # Background work, such as indexing, follows the first notification.
        wait_until(lambda: process.cpu_percent(interval=1) <= 2, timeout_seconds=120)
        start_seconds = sum(process.cpu_times()[:2])
        time.sleep(IDLE_SECONDS)
        idle_cpu_ms = (sum(process.cpu_times()[:2]) - start_seconds) * 1000
        latencies = [
            statistics.median(
                compute_p95([time_call(*call) for _ in range(COMPLETION_COUNT)])
                for _ in context.iter_runs()
            )
            for call in ((client.complete, uri, 0, 1), (client.request, *preview_request))
        ]
    return *latencies, idle_cpu_ms / IDLE_SECONDS

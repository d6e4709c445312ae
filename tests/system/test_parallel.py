"""Tests that `parallel_map` returns results in order and terminates its worker processes."""

import json
import signal
import subprocess
import sys

import pytest

from tests.support.environment import is_running, wait_until

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks"),
]

# Each case runs in a new process, because the test runner's threads disable forking.
SCRIPT_TEMPLATE = """
import _thread, json, os, signal, time
from skillsd.system.parallel import parallel_map

parent_pid, real_fork = os.getpid(), os.fork

def fail_fork():
    raise BlockingIOError

def fork_once():
    os.fork = fail_fork
    return real_fork()

def tag_items(items):
    return [(item, os.getpid()) for item in items]

def tag_items_in_parent(items):
    return tag_items(items) if os.getpid() == parent_pid else 1 / 0

function = tag_items
{setup}
results = parallel_map(function, range(10), min_chunk_size=1, chunks_per_process=2)
print(json.dumps(results))
"""


def make_command(setup):
    return [sys.executable, "-X", "cpu_count=3", "-c", SCRIPT_TEMPLATE.format(setup=setup)]


@pytest.mark.parametrize(
    ("setup", "uses_workers"),
    [
        ("", True),
        ("parallel_map(tag_items, range(10), min_chunk_size=1)", True),
        ("os.fork = fork_once", False),
        ("os.fork = fail_fork", False),
        ("function = tag_items_in_parent", False),
        (
            "function = lambda items: "
            "tag_items(items) if os.getpid() == parent_pid else os._exit(1)",
            False,
        ),
        ("_thread.start_new_thread(time.sleep, (60,))", False),
        ("import multiprocessing; multiprocessing.current_process().daemon = True", False),
        ("signal.signal(signal.SIGCHLD, signal.SIG_IGN)", False),
    ],
)
def test_parallel_map_any_fork_outcome_returns_results_in_order(setup, uses_workers):
    result = subprocess.run(make_command(setup), capture_output=True, check=True, timeout=60)
    items, worker_pids = zip(*json.loads(result.stdout), strict=True)
    assert items == tuple(range(10))
    assert (len(set(worker_pids)) > 1) == uses_workers
    assert result.stderr == b""


def test_parallel_map_busy_process_leaves_pending_chunks_to_others():
    setup = """
reader, writer = os.pipe()

def function(items):
    if 0 in items:  # blocks until another process has started each of the other five chunks
        for _ in range(5):
            os.read(reader, 1)
    os.write(writer, b".")
    return tag_items(items)
"""
    result = subprocess.run(make_command(setup), capture_output=True, check=True, timeout=60)
    rows = json.loads(result.stdout)
    assert [item for item, pid in rows if pid == rows[0][1]] == [0, 6]


@pytest.mark.parametrize("signal_number", [signal.SIGKILL, signal.SIGINT])
def test_parallel_map_parent_signalled_ends_workers(signal_number):
    setup = "function = lambda items: (os.write(1, b'%d\\n' % os.getpid()), time.sleep(600))"
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(make_command(setup), **pipes) as process:
        pids = [process.stdout.readline() for _ in range(3)]
        process.send_signal(signal_number)
    wait_until(lambda: not any(map(is_running, pids)))

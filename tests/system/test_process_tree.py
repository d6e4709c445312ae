"""Ending a command also ends the processes that it started."""

import os
import sys

import pytest

from skillsd.system.processes import ProcessSpec, run_process
from tests.support.environment import is_running, wait_until

pytestmark = pytest.mark.slow

PARENT_SOURCE = """
import subprocess, sys
child = subprocess.Popen([sys.executable, "-ISc", "import time; time.sleep(600)"])
print(child.pid, flush=True)
"""


@pytest.mark.parametrize(
    ("last_statement", "stop_reason"),
    [("", None), ("while True: print('x' * 1000)", "output-limit")],
    ids=["parent-exits", "parent-is-stopped"],
)
def test_descendant_ends_with_the_command(tmp_path, last_statement, stop_reason):
    argv = [sys.executable, "-ISc", PARENT_SOURCE + last_statement]
    result = run_process(ProcessSpec(argv, str(tmp_path), os.environ, 60, output_limit=10_000))
    assert result.stop_reason == stop_reason
    wait_until(lambda: not is_running(result.stdout.split()[0]))

"""A program that kills a skillsd command at a chosen step.

Usage: python crash_runner.py [--no-exchange] ARGUMENT...

For each step index on stdin, it runs `skillsd ARGUMENT...` in a child process that receives
SIGKILL just before that step, then prints `killed` or `completed`. A step is a file system write
or an SQL statement. If the command fails, the program exits with an error instead.

`--no-exchange` simulates a file system that cannot swap two directories atomically. It is an
error if the patched function no longer exists, or if the command completes without calling it.
"""

# The unused imports are loaded once here, so that each child process starts quickly.
# ruff: noqa: F401

import ctypes
import gc
import itertools
import os
import signal
import sys
import traceback

import alembic.command
import filelock
import psycopg
import pytest
import sqlalchemy
import sqlalchemy.dialects.postgresql

from skillsd.bundle.audit import audit_bundle
from skillsd.bundle.files import BundleFile
from skillsd.cli import install, main
from skillsd.install import installer, publish, transaction
from skillsd.registry import store

_WRITE_EVENTS = ("os.rename", "os.remove", "os.mkdir", "os.rmdir", "os.chmod", "ctypes.dlopen")


def _schedule_kill(step_index):
    """Install hooks that send SIGKILL to this process just before the step `step_index`."""
    step_indexes = itertools.count()

    def count_step(*_):
        if next(step_indexes) == step_index:
            os.kill(os.getpid(), signal.SIGKILL)

    def handle_audit_event(event, arguments):
        opens_for_writing = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
        if event in _WRITE_EVENTS or opens_for_writing:
            count_step()

    for event in ("before_cursor_execute", "commit"):
        sqlalchemy.event.listen(sqlalchemy.Engine, event, count_step)
    sqlalchemy.event.listen(sqlalchemy.Pool, "checkin", count_step)
    sys.addaudithook(handle_audit_event)


def _disable_exchange():
    """Patch the atomic swap to report no support, and return a list that records its calls."""
    calls = []

    def simulate_unsupported_exchange(*paths):
        calls.append(paths)
        return False

    pytest.MonkeyPatch().setattr(transaction, "exchange_paths", simulate_unsupported_exchange)
    return calls


def _run_command(step_index, exchange_calls):
    """Run the command in `sys.argv`, and raise if it fails or bypasses the patched swap."""
    os.dup2(2, 1)  # stdout is reserved for the parent's replies.
    _schedule_kill(step_index)
    try:
        main.run_cli()
    except SystemExit as exit_error:
        if exit_error.code:
            raise
    if exchange_calls == []:
        raise AssertionError("--no-exchange had no effect: the patched function was never called")


def _serve_requests():
    exchange_calls = None
    if sys.argv[1] == "--no-exchange":
        del sys.argv[1]
        exchange_calls = _disable_exchange()
    audit_bundle({"SKILL.md": BundleFile(b"Compile the scanner's patterns before forking.")})
    gc.freeze()
    for line in sys.stdin:
        if (pid := os.fork()) == 0:
            try:
                _run_command(int(line), exchange_calls)
            except BaseException:
                traceback.print_exc()
                os._exit(1)
            os._exit(0)
        exit_code = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        if exit_code not in (0, -signal.SIGKILL):
            sys.exit(f"the child process for step {int(line)} exited with code {exit_code}")
        print("completed" if exit_code == 0 else "killed", flush=True)


if __name__ == "__main__":
    _serve_requests()

"""The entry point of the resident process, which runs the ordinary commands for its callers."""

import os
import socket
import sys

from skillsd.cli.hook import handle_generated_command
from skillsd.daemon.server import Server
from skillsd.system.gc_tuning import tune_gc_for_command
lazy from skillsd.cli.main import run_command


def run_daemon(socket_path: str) -> None:
    """Serve the listening socket that is this process's stdin, and is bound to `socket_path`."""
    listener = socket.socket(fileno=os.dup(0))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    with tune_gc_for_command():
        Server(listener, socket_path, _run_query).serve_requests()


def _run_query() -> int:
    if sys.argv[1] == "hook" and handle_generated_command(sys.argv[2:]):
        return 0
    return run_command()

"""Starts, inspects and stops the resident process."""

import _socket
import os
import sys
import time
from contextlib import suppress
from typing import Any
lazy import subprocess

lazy import psutil

from skillsd.api.resident import get_user_config_path, read_daemon_options
from skillsd.daemon import client, protocol
from skillsd.errors import SkillsdError
from skillsd.system.files import FileDependencies
from skillsd.system.flock import try_lock

#: A process that has not touched its socket for this long is replaced.
_HUNG_TIMEOUT_SECONDS = 60
_STOP_TIMEOUT_SECONDS = 10
#: The process needs these to start. Each request brings its caller's own variables.
_INHERITED_PREFIXES = ("HOME", "PATH", "XDG_", "LANG", "LC_", "PYTHON", "LD_LIBRARY_PATH")
# A caller such as `python -m skillsd` may have found the package through its working directory.
_SERVER_SOURCE = """
import sys
if sys.argv[2] not in sys.path:
    sys.path.insert(0, sys.argv[2])
from skillsd.cli.resident import run_daemon
run_daemon(sys.argv[1])
"""


def find_disabling_reason() -> str:
    """Return why a hook would not start the resident process here, or "" if it would."""
    if sys.platform == "win32":
        return "Windows is not supported"
    if name := protocol.find_disabling_variable():
        return f"the variable {name} is {os.environ[name]!r}"
    with suppress(OSError):
        if not protocol.is_private_directory(directory := protocol.get_socket_directory()):
            return f"other users can access {directory}; own it and run `chmod 700` on it"
    path = get_user_config_path()
    try:
        is_enabled = read_daemon_options(path, FileDependencies()).enabled
    except SkillsdError as error:
        return error.message
    return "" if is_enabled else f"`enabled` in [daemon] is false in {path}"


def start_daemon(request: protocol.Request) -> None:
    """Start the resident process unless it is disabled or running, and preload `request` in it."""
    if find_disabling_reason():
        return
    socket_path = protocol.get_socket_path()
    directory = os.path.dirname(socket_path)
    with suppress(OSError):
        os.makedirs(directory, mode=0o700, exist_ok=True)
        if (descriptor := try_lock(f"{directory}/start.lock")) is None:
            return
        try:
            if not _is_serving(socket_path):
                _kill_process(socket_path)
                _spawn_process(socket_path)
                _send_preload(socket_path, request)
        finally:
            os.close(descriptor)


def _is_serving(socket_path: str) -> bool:
    """Return whether a process listens at `socket_path` that may be busy, but is not hung."""
    try:
        if time.time() - os.stat(socket_path).st_mtime > _HUNG_TIMEOUT_SECONDS:
            return False
        client.connect_socket(socket_path).close()
    except BlockingIOError, TimeoutError:  # the backlog is full
        return True
    except OSError:
        return False
    return True


def _spawn_process(socket_path: str) -> None:
    """Start a process in a new session, with the listening socket as its only inherited file."""
    listener = _socket.socket(_socket.AF_UNIX)  # type: ignore[attr-defined]
    try:
        protocol.call_with_address(listener.bind, socket_path)
        listener.listen()
        import_root = os.path.dirname(os.path.dirname(os.path.dirname(__file__)))
        process = subprocess.Popen(
            [sys.executable, "-P", "-c", _SERVER_SOURCE, socket_path, import_root],
            cwd=os.sep,
            env={name: value for name, value in os.environ.items() if _is_inherited(name)},
            stdin=listener.fileno(),
            # A client waits until every copy of its hook's pipes is closed.
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
    finally:
        listener.close()
    with open(protocol.get_pid_path(socket_path), "w") as file:
        file.write(str(process.pid))


def _is_inherited(name: str) -> bool:
    return name.startswith(_INHERITED_PREFIXES)


def _send_preload(socket_path: str, request: protocol.Request) -> None:
    connection = client.connect_socket(socket_path)
    try:
        connection.setblocking(False)
        protocol.send_message(connection, ("preload", request))
    finally:
        connection.close()


def _find_process(socket_path: str) -> Any:
    """Return the `psutil.Process` that was started for `socket_path`, or None if it has exited."""
    pid_path = protocol.get_pid_path(socket_path)
    if os.path.exists(pid_path):
        with suppress(OSError, ValueError, psutil.Error), open(pid_path) as file:
            process = psutil.Process(int(file.read()))
            if socket_path in process.cmdline():  # otherwise the pid has been reused
                return process
    return None


def _kill_process(socket_path: str) -> int | None:
    """Kill the process of `socket_path`, delete its files, and return its pid if there was one."""
    if process := _find_process(socket_path):
        deadline = time.monotonic() + _STOP_TIMEOUT_SECONDS
        with suppress(psutil.Error):
            process.kill()  # it has no state to save, and may be unable to handle a signal
            while process.status() != psutil.STATUS_ZOMBIE and time.monotonic() < deadline:
                time.sleep(0.005)
    for path in (protocol.get_pid_path(socket_path), socket_path):
        with suppress(FileNotFoundError):
            os.unlink(path)
    return process.pid if process else None


def stop_daemon() -> int | None:
    """Stop the resident process, and return its pid, or None if it was not running."""
    return None if sys.platform == "win32" else _kill_process(protocol.get_socket_path())


def get_daemon_status() -> dict[str, Any]:
    """Return the fields of `skillsd daemon status --json`."""
    reason = find_disabling_reason()
    status = {"state": "disabled" if reason else "stopped", "reason": reason}
    if sys.platform == "win32":
        return status
    socket_path = protocol.get_socket_path()
    if (process := _find_process(socket_path)) is None:
        return status
    status |= {"pid": process.pid, "socket": socket_path}
    try:
        details: dict[str, Any] = client.exchange_messages(socket_path, ("status", None))
    except OSError:
        return status | {"state": "busy"}
    return status | {"state": "running"} | details

"""The resident process's main loop. It answers one request at a time, and writes only caches."""

import os
import select
import signal
import site
import socket
import struct
import sys
import time
from contextlib import suppress
from typing import Any

import psutil

from skillsd.api.resident import (
    WORKSPACE_CACHE,
    count_loaded_skills,
    get_user_config_path,
    read_daemon_options,
)
from skillsd.daemon import protocol
from skillsd.daemon.environment import CallerEnvironment
from skillsd.daemon.execution import CommandFunction, execute_request
from skillsd.daemon.workspaces import WorkspaceCache
from skillsd.system.effects import RESIDENT_PROGRAMS, start_deferring_effects
from skillsd.system.files import FileDependencies
from skillsd.system.programs import find_program
from skillsd.version import __version__

MEMORY_LIMIT_BYTES = 1 << 30
_REFRESH_INTERVAL_SECONDS = 1.0
_TRANSFER_TIMEOUT_SECONDS = 2
#: SIGALRM ends the process if one request or refresh takes this long.
_WATCHDOG_TIMEOUT_SECONDS = 120


class _LoadedCode:
    """Detects that the interpreter, a loaded module or an installed package has changed."""

    def __init__(self) -> None:
        self._dependencies = FileDependencies()
        self._module_count = 0
        for path in (sys.executable, *site.getsitepackages(), site.getusersitepackages()):
            self._dependencies.track_path(path)
        self.track_modules()

    def track_modules(self) -> None:
        """Record the source files of the skillsd modules that were imported since the last call."""
        if len(sys.modules) != self._module_count:
            self._module_count = len(sys.modules)
            for name, module in list(sys.modules.items()):
                if name.startswith("skillsd.") and module.__file__:
                    self._dependencies.track_path(module.__file__)

    def has_changed(self) -> bool:
        return self._dependencies.has_changed()


class Server:
    """Serves the socket `listener`, which is bound to `socket_path`."""

    def __init__(
        self, listener: socket.socket, socket_path: str, run_command: CommandFunction
    ) -> None:
        self._listener, self._socket_path, self._run_command = listener, socket_path, run_command
        self._socket_inode = os.stat(socket_path).st_ino
        self._config_path = get_user_config_path()
        self._config_dependencies = FileDependencies()
        self._options = read_daemon_options(self._config_path, self._config_dependencies)
        self._code = _LoadedCode()
        self._start_time = self._last_request_time = time.time()
        self._connection_count = self._answered_count = self._declined_count = 0
        self._directories = list(map(os.environ.get, protocol.DIRECTORY_VARIABLES))
        RESIDENT_PROGRAMS.add(find_program("git"))
        environment = CallerEnvironment()
        self._cache = WorkspaceCache(environment)
        vars(os)["environ"] = environment
        WORKSPACE_CACHE.set(self._cache.reuse_workspace)

    def serve_requests(self) -> None:
        """Answer requests until this process is idle, outdated, disabled, too large or replaced."""
        refresh_time = 0.0
        signal.signal(signal.SIGALRM, signal.SIG_DFL)  # type: ignore[attr-defined]
        try:
            while True:
                signal.alarm(_WATCHDOG_TIMEOUT_SECONDS)  # type: ignore[attr-defined]
                timeout = max(refresh_time - time.monotonic(), 0)
                has_request = select.select([self._listener], [], [], timeout)[0]
                if self._is_outdated():
                    return
                if has_request:
                    self._serve_connection()
                    self._code.track_modules()
                if time.monotonic() >= refresh_time:
                    if not self._should_continue():
                        return
                    interval = 0 if self._refresh_caches() else _REFRESH_INTERVAL_SECONDS
                    refresh_time = time.monotonic() + interval
        finally:
            if self._owns_socket():
                for path in (protocol.get_pid_path(self._socket_path), self._socket_path):
                    with suppress(OSError):
                        os.unlink(path)

    def _is_outdated(self) -> bool:
        """Return whether this process is disabled or upgraded. An invalid config file raises."""
        if self._config_dependencies.has_changed():
            self._config_dependencies = FileDependencies()
            self._options = read_daemon_options(self._config_path, self._config_dependencies)
        return not self._options.enabled or self._code.has_changed()

    def _owns_socket(self) -> bool:
        with suppress(OSError):
            return os.stat(self._socket_path).st_ino == self._socket_inode
        return False

    def _should_continue(self) -> bool:
        return (
            self._owns_socket()
            and time.time() - self._last_request_time < self._options.idle_timeout
            and psutil.Process().memory_info().rss < MEMORY_LIMIT_BYTES
        )

    def _refresh_caches(self) -> bool:
        """Refresh the workspaces, and return whether slow work remains."""
        os.utime(self._socket_path)  # tells `lifecycle` that this process is not hung
        start_deferring_effects()
        has_pending_work = self._cache.refresh_workspaces()
        self._code.track_modules()
        return has_pending_work

    def _serve_connection(self) -> None:
        # OSError means that the caller has timed out or exited.
        with suppress(OSError), self._listener.accept()[0] as connection:
            connection.settimeout(_TRANSFER_TIMEOUT_SECONDS)
            kind, request = protocol.receive_message(connection)
            # The first connection is from the hook that has started this process, and has exited.
            self._connection_count += 1
            if kind == "preload" and self._connection_count == 1:
                self._execute_query(request)
            if kind == "preload" or not _has_same_confinement(connection):
                return
            connection.sendall(protocol.ACCEPTED)
            reply = self._get_status() if kind == "status" else self._answer_request(request)
            protocol.send_message(connection, reply)

    def _answer_request(self, request: protocol.Request) -> protocol.Reply | None:
        self._last_request_time = time.time()
        reply = self._execute_query(request)
        self._answered_count += reply is not None
        self._declined_count += reply is None
        return reply

    def _execute_query(self, request: protocol.Request) -> protocol.Reply | None:
        """Return the reply to `request`, or None unless it is one that the client may send."""
        arguments, _, variables, _, _ = request
        directories = list(map(variables.get, protocol.DIRECTORY_VARIABLES))
        if not protocol.is_query(arguments) or directories != self._directories:
            return None
        return execute_request(request, self._run_command, self._cache)

    def _get_status(self) -> dict[str, Any]:
        return {
            "version": __version__,
            "uptime_seconds": round(time.time() - self._start_time),
            "memory_bytes": psutil.Process().memory_info().rss,
            "answered_count": self._answered_count,
            "declined_count": self._declined_count,
            "workspaces": [
                {"start": workspace.start, "skill_count": count_loaded_skills(workspace)}
                for workspace in self._cache.list_workspaces()
            ],
        }


def _has_same_confinement(connection: socket.socket) -> bool:
    """Return False if the peer is in a sandbox, which an answer would let it read outside of."""
    if sys.platform != "linux":
        return True
    credentials = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
    peer_pid = struct.unpack("3i", credentials)[0]
    return protocol.read_confinement(peer_pid) == protocol.read_confinement("self")

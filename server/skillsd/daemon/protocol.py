"""The socket's path and the message format. Every hook imports this module, so it stays small.

The client sends one request. The resident process sends `ACCEPTED` when it starts on it, and then
one reply. Each is a `marshal` value, which ends when its sender shuts down the connection.
"""

import marshal
import os
import sys
lazy import _socket
lazy from collections.abc import Callable
lazy from typing import Any

#: The arguments, the working directory, the environment, stdin, and the column count of stdout,
#: which is None unless it is a terminal.
type Request = tuple[list[str], str, dict[str, str], bytes, int | None]
#: The exit code, each write as a file descriptor and its data, and the effects to apply first.
type Reply = tuple[int, list[tuple[int, bytes]], list[Any]]

ACCEPTED = b"+"
#: Callers share a resident process only if these are equal.
DIRECTORY_VARIABLES = ("HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_CACHE_HOME")
#: Codex, Claude Code, Cursor and Gemini CLI set one of these inside their sandboxes.
_SANDBOX_VARIABLES = (
    *("CODEX_SANDBOX", "CODEX_SANDBOX_NETWORK_DISABLED"),
    *("SANDBOX_RUNTIME", "CURSOR_SANDBOX", "SANDBOX"),
)
_QUERY_COMMANDS = ("hook", "list", "match", "check")
_CALLER_OPTIONS = ("--fix", "--batch", "--verbose")
_DISABLED_VALUES = ("0", "off", "false")
_KEY_MODULUS = 2**61 - 1
_MAX_SOCKET_PATH_LENGTH = 100


def find_disabling_variable() -> str | None:
    """Return the name of a variable that turns the resident process off, if one is set."""
    if os.environ.get("SKILLSD_DAEMON", "").lower() in _DISABLED_VALUES:
        return "SKILLSD_DAEMON"
    return next(filter(os.environ.get, _SANDBOX_VARIABLES), None)


def is_query(arguments: list[str]) -> bool:
    """Return whether the resident process may run the command `arguments`."""
    # A path such as /dev/stdin names another file in each process.
    return (
        bool(arguments)
        and arguments[0] in _QUERY_COMMANDS
        and not any(
            text in _CALLER_OPTIONS or text.startswith(("/dev/", "/proc/")) for text in arguments
        )
    )


def get_socket_directory() -> str:
    """Return the directory of the sockets. It is not in /tmp, which agents' sandboxes may write."""
    state_home = os.environ.get("XDG_STATE_HOME", "")
    if not os.path.isabs(state_home):
        state_home = os.path.expanduser("~/.local/state")
    return f"{state_home}/skillsd/daemon"


def get_socket_path() -> str:
    """Return the socket's path. Processes share it only if they run and see the same files."""
    identity = (
        __file__,
        sys.prefix,
        list(map(os.environ.get, DIRECTORY_VARIABLES)),
        sys.getfilesystemencoding(),
        os.uname().nodename,  # type: ignore[attr-defined]
        os.geteuid(),  # type: ignore[attr-defined]
        os.getegid(),  # type: ignore[attr-defined]
        sorted(os.getgroups()),  # type: ignore[attr-defined]
        read_confinement("self"),
    )
    key = int.from_bytes(ascii(identity).encode()) % _KEY_MODULUS  # `hashlib` is slow to import
    return f"{get_socket_directory()}/{key:016x}.sock"


def get_pid_path(socket_path: str) -> str:
    return socket_path.removesuffix(".sock") + ".pid"


def read_confinement(process: str | int) -> list[str | bytes]:
    """Return the attributes of `process` that a Linux sandbox changes, or [] if unavailable."""
    try:
        with open(f"/proc/{process}/status", "rb") as file:
            lines = [line for line in file if line.startswith((b"NoNewPrivs", b"Seccomp"))]
        return [os.readlink(f"/proc/{process}/ns/mnt"), *lines]
    except OSError:
        return []


def is_private_directory(path: str) -> bool:
    """Return whether only this process's user can access `path`. Raise OSError if it is missing."""
    status = os.stat(path)
    return status.st_uid == os.geteuid() and not status.st_mode & 0o077  # type: ignore[attr-defined]


def call_with_address(function: Callable[[str], None], socket_path: str) -> None:
    """Call `function`, a socket's `bind` or `connect`, with `socket_path` of any length."""
    if len(os.fsencode(socket_path)) <= _MAX_SOCKET_PATH_LENGTH:
        return function(socket_path)
    working_directory = os.getcwd()
    os.chdir(os.path.dirname(socket_path))
    try:
        return function(os.path.basename(socket_path))
    finally:
        os.chdir(working_directory)


def send_message(connection: _socket.socket, message: Any) -> None:
    connection.sendall(marshal.dumps(message))
    connection.shutdown(_socket.SHUT_WR)


def receive_message(connection: _socket.socket) -> Any:
    """Return the peer's message. Raise ConnectionError if it is incomplete."""
    chunks = []
    while chunk := connection.recv(1 << 16):
        chunks.append(chunk)
    try:
        return marshal.loads(b"".join(chunks))
    except EOFError, ValueError, TypeError:
        raise ConnectionError("The peer closed the connection within a message.") from None

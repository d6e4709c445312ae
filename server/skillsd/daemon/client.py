"""Runs a command in the resident process. Every hook imports this module, so it stays small."""

import os
import sys
lazy import _socket
lazy import io
lazy from typing import Any

from skillsd.daemon import protocol
lazy from skillsd.api.resident import insert_use
lazy from skillsd.daemon.protocol import Reply, Request
lazy from skillsd.system.effects import append_to_file
lazy from skillsd.system.flock import try_lock

#: The resident process answers one request at a time, so a caller waits little for its turn.
_ACCEPT_TIMEOUT_SECONDS = 0.5
_REPLY_TIMEOUT_SECONDS = 10
_MAX_ATTEMPT_COUNT = 3
_MAX_FORWARDED_INPUT_BYTES = 32 << 20


def build_request(arguments: list[str]) -> Request | None:
    """Return the request for the command `arguments`, or None if it must run in this process."""
    if (
        not protocol.is_query(arguments)
        or protocol.find_disabling_variable()
        or os.environ.get("SKILLSD_LOG")
        or None in (sys.stdin, sys.stdout, sys.stderr)
        or (arguments[0] == "hook" and sys.stdin.isatty())
    ):
        return None
    try:
        working_directory = os.getcwd()
        column_count = os.get_terminal_size().columns if sys.stdout.isatty() else None
        data = sys.stdin.buffer.read(_MAX_FORWARDED_INPUT_BYTES) if arguments[0] == "hook" else b""
    except OSError:
        return None
    if data:
        sys.stdin = io.TextIOWrapper(io.BytesIO(data))  # for the in-process fallback
    return arguments, working_directory, dict(os.environ), data, column_count


def connect_socket(socket_path: str) -> _socket.socket:
    """Return a connection to `socket_path`. Raise OSError if it is absent or not private."""
    if not protocol.is_private_directory(os.path.dirname(socket_path)):
        raise PermissionError(f"Other users can access the directory of {socket_path}.")
    connection = _socket.socket(_socket.AF_UNIX)  # type: ignore[attr-defined]
    connection.settimeout(_ACCEPT_TIMEOUT_SECONDS)
    try:
        protocol.call_with_address(connection.connect, socket_path)
    except OSError:
        connection.close()
        raise
    return connection


def exchange_messages(socket_path: str, message: object) -> Any:
    """Send `message` and return the reply. Raise OSError if there is none in time."""
    connection = connect_socket(socket_path)
    try:
        protocol.send_message(connection, message)
        connection.recv(len(protocol.ACCEPTED))
        connection.settimeout(_REPLY_TIMEOUT_SECONDS)
        return protocol.receive_message(connection)
    finally:
        connection.close()


def run_request(request: Request) -> int | None:
    """Apply and print the reply to `request`, and return its exit code.

    Return None if the resident process declines, and raise OSError if it does not answer. In both
    cases nothing has been changed or printed.
    """
    socket_path = protocol.get_socket_path()
    for _ in range(_MAX_ATTEMPT_COUNT):
        reply: Reply | None = exchange_messages(socket_path, ("run", request))
        if reply is None:
            break
        exit_code, writes, effects = reply
        if all(_replace_state(*effect[1:]) for effect in effects if effect[0] == "replace_state"):
            for effect in effects:
                if effect[0] == "insert_use":
                    insert_use(*effect[1:])
                elif effect[0] == "append_to_file":
                    append_to_file(*effect[1:])
            return exit_code if _write_output(writes) or request[0][0] == "hook" else 1
    return None


def _replace_state(path: str, lock_path: str, expected_data: bytes, data: bytes) -> bool:
    """Write `data` to `path` and return True, unless another event has changed or locked it."""
    if (descriptor := try_lock(lock_path)) is None:
        return False
    try:
        try:
            with open(path, "rb") as file:
                is_unchanged = file.read() == expected_data
        except FileNotFoundError:
            is_unchanged = not expected_data
        if is_unchanged:
            # `write_file_atomically` would add a third to the hook's time, through its imports.
            with open(f"{path}.tmp", "wb") as temporary_file:
                temporary_file.write(data)
            os.replace(f"{path}.tmp", path)
        return is_unchanged
    finally:
        os.close(descriptor)


def _write_output(writes: list[tuple[int, bytes]]) -> bool:
    """Write each of `writes` to its file descriptor, and return whether all have succeeded."""
    try:
        for descriptor, data in writes:
            with open(descriptor, "wb", closefd=False) as stream:
                stream.write(data)
    except OSError as error:
        if not isinstance(error, BrokenPipeError):
            print(f"error: Writing the output failed: {error.strerror}.", file=sys.stderr)
        return False
    return True

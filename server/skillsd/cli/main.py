"""Runs the command, and converts errors to a message and an exit code."""

import io
import os
import signal
import sys
import time
from itertools import pairwise, takewhile
from typing import NoReturn

lazy import click

from skillsd.cli import output
from skillsd.cli.command_record import CommandRecord
from skillsd.errors import ErrorCode, SkillsdError
from skillsd.system.log import log_debug
lazy from skillsd.api.host import Host
lazy from skillsd.cli.direct import run_direct_command
lazy from skillsd.cli.dispatch import dispatch_command
lazy from skillsd.clients.entries import refresh_all_entries

_SKILL_CHANGING_COMMANDS = (
    *("trust", "enable", "disable", "new", "install", "remove", "update", "sync"),
    *("plugin install", "plugin remove"),
)


def _handle_termination_signal(signal_number: int, _frame: object) -> NoReturn:
    raise SystemExit(128 + signal_number)  # stack unwinding terminates child processes


def _check_standard_streams() -> None:
    """Replace a closed stdin or stderr with the null device, and exit if stdout is closed."""
    for name, mode in (("stdin", "r"), ("stderr", "w")):
        if getattr(sys, name) is None:
            setattr(sys, name, open(os.devnull, mode))  # noqa: SIM115 (open until exit)
    if sys.stdout is None:
        sys.exit(f"error: stdout is closed. To discard the output, redirect it to {os.devnull}.")


def run_cli() -> NoReturn:
    """Install signal handlers, run the command in `sys.argv`, and exit with its exit code."""
    for name in ("SIGTERM", "SIGHUP"):
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), _handle_termination_signal)
    _check_standard_streams()
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    record, start_time = CommandRecord(), time.monotonic()
    exit_code: str | int | None = 1
    try:
        exit_code = run_command(record)
    except SystemExit as exit_request:
        exit_code = exit_request.code
    except Exception as error:
        record.error_code = type(error).__name__
        raise
    finally:
        log_debug(
            "command.finished",
            name=record.name,
            exit_code=exit_code,
            error_code=record.error_code,
            duration_ms=round((time.monotonic() - start_time) * 1000),
        )
    sys.exit(exit_code)


def _is_json_requested(arguments: list[str]) -> bool:
    """Return whether `arguments`, which click may fail to parse, select JSON output."""
    options = list(takewhile(lambda argument: argument != "--", arguments))
    return (
        "--json" in options
        or "--format=json" in options
        or ("--format", "json") in pairwise(options)
    )


def _refresh_client_entries() -> None:
    """Update the connected clients' commands, which they read before any hook runs."""
    try:
        refresh_all_entries(lambda: Host().get_snapshot())
    except (SkillsdError, OSError) as error:  # it must not replace the command's result
        log_debug("client.refresh_failed", error=type(error).__name__)


def _dispatch_arguments(record: CommandRecord) -> int:
    """Run the command in `sys.argv`, and return its exit code."""
    # Click's callbacks write the debug log's `command.started`.
    if not os.environ.get("SKILLSD_LOG") and run_direct_command(sys.argv[1:]):
        return 0
    try:
        exit_code = dispatch_command.main(prog_name="skillsd", standalone_mode=False, obj=record)
    finally:  # a command that fails may have installed some of its skills
        if record.name.partition(" ")[2].startswith(_SKILL_CHANGING_COMMANDS):
            _refresh_client_entries()
    return exit_code if isinstance(exit_code, int) else 0


def run_command(record: CommandRecord | None = None) -> int:
    """Run the command in `sys.argv`, print any error, and return the exit code."""
    record, as_json = record or CommandRecord(), _is_json_requested(sys.argv)
    try:
        exit_code = _dispatch_arguments(record)
        sys.stdout.flush()
    except click.ClickException as error:
        record.error_code = ErrorCode.USAGE
        error.show()
        if as_json:
            output.print_json(
                {"error": {"code": ErrorCode.USAGE, "message": error.format_message()}}
            )
        return error.exit_code
    except click.Abort, KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except (SkillsdError, OSError) as error:
        failure = SkillsdError.from_os_error(error) if isinstance(error, OSError) else error
        record.error_code = failure.code
        return output.report_error(failure, as_json)
    return exit_code

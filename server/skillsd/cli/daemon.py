"""The `daemon` commands."""

import click

from skillsd.cli import output
from skillsd.cli.options import json_option
from skillsd.daemon.lifecycle import get_daemon_status, stop_daemon
from skillsd.system.files import format_byte_size


@click.group("daemon")
def manage_daemon() -> None:
    """Inspect or stop the resident process, which hooks start."""


@manage_daemon.command("status")
@json_option
def show_status(as_json: bool) -> None:
    """Show whether the resident process is running, and the projects that it has loaded."""
    status = get_daemon_status()
    if as_json:
        output.print_json(status)
        return
    fields = [
        ("State", status["state"]),
        ("Disabled", status["reason"]),
        ("Process", str(status.get("pid", ""))),
        ("Socket", status.get("socket", "")),
    ]
    if status["state"] == "running":
        workspaces = status["workspaces"]
        fields += [
            ("Version", status["version"]),
            ("Uptime", f"{status['uptime_seconds']} s"),
            ("Memory", format_byte_size(status["memory_bytes"])),
            ("Requests", "{answered_count} answered, {declined_count} declined".format(**status)),
            ("Projects", ["{start} (skills: {skill_count})".format(**item) for item in workspaces]),
        ]
    output.print_fields(fields)


@manage_daemon.command("stop")
@json_option
def stop_process(as_json: bool) -> None:
    """Stop the resident process. The next hook starts another, unless it is disabled."""
    pid = stop_daemon()
    if as_json:
        output.print_json({"stopped": pid is not None, "pid": pid})
    else:
        output.print_text(f"Stopped process {pid}." if pid else "No resident process is running.")

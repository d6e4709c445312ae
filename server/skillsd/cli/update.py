"""The `update`, `outdated` and `sync` commands."""

from contextlib import closing
from functools import partial
from typing import Any

import click

from skillsd.api.host import Host
from skillsd.cli import output
from skillsd.cli.fetching import (
    FetchProgressPrinter,
    add_fetch_options,
    global_option,
    run_fetch_command,
)
from skillsd.cli.options import json_option, registry_option
from skillsd.errors import SkillsdError
from skillsd.system.text import escape_control_characters
lazy from skillsd.api.install_reports import InstallReport

_DIFF_LINE_LIMIT = 60


@click.command("update")
@click.argument("names", metavar="[NAME]...", nargs=-1)
@click.option(
    "--yes",
    "-y",
    "allow_new_capabilities",
    is_flag=True,
    help="Accept new grants, hooks and commands.",
)
@click.option(
    "--diff/--no-diff",
    "show_diff",
    default=None,
    help=f"Print each skill's whole diff, or none. Default: its first {_DIFF_LINE_LIMIT} lines.",
)
@click.option("--ignore-new", is_flag=True, help="Stop reporting the skills that are new upstream.")
@add_fetch_options
def update_installed_skills(
    names: tuple[str, ...], allow_new_capabilities: bool, show_diff: bool | None, **options: Any
) -> None:
    """Fetch installed skills again, merge local edits, and show what changed."""
    if names and options["ignore_new"]:
        raise click.UsageError("--ignore-new applies to whole sources. Omit it, or omit NAME.")
    progress = FetchProgressPrinter()

    def format_report(report: InstallReport) -> str:
        lines = [] if show_diff is False else report.diff.split("\n")[:-1]
        if not show_diff and len(lines) > _DIFF_LINE_LIMIT:
            remaining_count = len(lines) - _DIFF_LINE_LIMIT
            lines[_DIFF_LINE_LIMIT:] = [f"and {remaining_count} more lines, which --diff prints"]
        return escape_control_characters("\n    ".join([report.summary, *lines]))

    def confirm_update(report: InstallReport) -> bool:
        progress.close()
        output.print_to_stderr(format_report(report))
        return output.is_interactive() and click.confirm("Accept the new capabilities?", err=True)

    update_skills = partial(
        Host().update, *names, allow_new_capabilities=allow_new_capabilities, confirm=confirm_update
    )
    run_fetch_command(update_skills, progress, format_report=format_report, **options)


@click.command("outdated")
@click.argument("names", metavar="[NAME]...", nargs=-1)
@global_option
@registry_option
@json_option
def list_outdated_skills(
    names: tuple[str, ...], personal: bool, registry: str, as_json: bool
) -> None:
    """List the installed skills whose sources have changed. Changes nothing."""
    with closing(FetchProgressPrinter()) as progress:
        skills = Host().outdated(
            *names,
            scope="personal" if personal else "project",
            registry=registry,
            on_progress=progress,
            on_warning=output.print_warning,
        )
    result = {"skills": [skill.to_json() for skill in skills]}
    rows = [
        [
            skill.name,
            skill.status,
            *(text or "-" for text in (skill.current, skill.update, skill.latest)),
            skill.source,
        ]
        for skill in skills
    ]
    if rows and not as_json:
        output.print_table(["Name", "Status", "Current", "Update", "Latest", "Source"], rows)
    if errors := [(skill.name, skill.error) for skill in skills if skill.error]:
        message = "\n".join(f"{name}: {error}" for name, error in errors)
        raise SkillsdError(errors[0][1].code, message, result)
    if as_json:
        output.print_json(result)
    elif not rows:
        output.print_text("No skill is outdated.")


@click.command("sync")
@click.option(
    "--check", is_flag=True, help="Change nothing, and fail on any difference from skillsd.lock."
)
@add_fetch_options
def sync_skills(**options: Any) -> None:
    """Restore exactly the bytes that skillsd.lock records."""
    if options["check"] and options["force"]:
        raise click.UsageError("--check and --force are mutually exclusive. Omit one of them.")
    run_fetch_command(Host().sync, FetchProgressPrinter(), **options)

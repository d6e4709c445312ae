"""The options, progress display and output of the commands that fetch skills."""

import sys
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import closing
from operator import attrgetter
from typing import Any

import click
lazy from rich.console import Console
lazy from rich.text import Text

from skillsd.cli import output
from skillsd.cli.options import Handler, json_option, registry_option
from skillsd.system.text import escape_control_characters
lazy from skillsd.api.install_reports import InstallError, InstallReport

type ReportFormatter = Callable[[InstallReport], str]

_get_summary: ReportFormatter = attrgetter("summary")

global_option = click.option(
    "--global", "-g", "personal", is_flag=True, help="Use your personal skills directory."
)


force_option = click.option("--force", is_flag=True, help="Discard local edits.")


dry_run_option = click.option(
    "--dry-run", is_flag=True, help="Report the result without making changes."
)


dangerous_option = click.option(
    "--allow-dangerous",
    is_flag=True,
    help="Override blocking findings of the security scan, for a skill that you have reviewed.",
)


def add_fetch_options(handler: Handler) -> Handler:
    """Add the options that `install`, `update` and `sync` share to `handler`."""
    shared_options = (
        global_option,
        force_option,
        dangerous_option,
        dry_run_option,
        registry_option,
    )
    for option in reversed((*shared_options, json_option)):
        handler = option(handler)
    return handler


class FetchProgressPrinter:
    """A progress callback that shows a spinner on a terminal, and otherwise one line per step."""

    def __init__(self) -> None:
        self._step = ""
        self._status = None
        if sys.stderr.isatty():
            self._status = Console(stderr=True).status("")

    def __call__(self, step: str, detail: str) -> None:
        if self._status:
            self._status.update(Text(escape_control_characters(f"{step} {detail}")))
            self._status.start()
        elif step != self._step:
            output.print_to_stderr(step)
        self._step = step

    def print_warning(self, message: str) -> None:
        self.close()
        output.print_warning(message)

    def close(self) -> None:
        if self._status:
            self._status.stop()


def run_fetch_command(
    fetch_skills: Callable[..., list[InstallReport]],
    progress: FetchProgressPrinter,
    *,
    personal: bool,
    as_json: bool,
    format_report: ReportFormatter = _get_summary,
    skipped_skills: Sequence[object] = (),
    **options: Any,
) -> None:
    """Call the `Host` method `fetch_skills` with the shared options, and print its reports.

    JSON output includes `skipped_skills`, which the call may fill.
    """
    try:
        with closing(progress):
            reports = fetch_skills(
                scope="personal" if personal else "project",
                on_progress=progress,
                on_warning=progress.print_warning,
                **options,
            )
    except InstallError as error:
        if skipped_skills:
            error.details = {**error.details, "skipped": skipped_skills}
        if not as_json and (
            text := format_reports(error.reports, options["dry_run"], format_report)
        ):
            output.print_text(text)
        raise
    if as_json and skipped_skills:
        skills = [report.to_json() for report in reports]
        output.print_json({"skills": skills, "skipped": skipped_skills})
    else:
        print_reports(reports, as_json, options["dry_run"], format_report)


def print_reports(
    reports: Sequence[InstallReport],
    as_json: bool,
    dry_run: bool = False,
    format_report: ReportFormatter = _get_summary,
) -> None:
    if as_json:
        output.print_json({"skills": [report.to_json() for report in reports]})
    else:
        output.print_text(
            format_reports(reports, dry_run, format_report) or "No skills are installed."
        )


def format_reports(
    reports: Sequence[InstallReport], dry_run: bool, format_report: ReportFormatter
) -> str:
    lines = [
        format_report(report)
        for report in reports
        if report.status != "unchanged" and not report.error
    ]
    counts = Counter(
        "plugin" if report.is_plugin else "skill"
        for report in reports
        if report.status == "unchanged"
    )
    if counts:
        subjects = (f"{count} {noun}{'s' * (count > 1)}" for noun, count in counts.items())
        lines.append(
            f"{' and '.join(subjects)} {'is' if counts.total() == 1 else 'are'} up to date."
        )
    if dry_run:
        lines.append("This was a dry run: nothing was changed.")
    return "\n".join(lines)

"""The `check` and `new` commands."""

import os
import sys
from typing import Literal

import click

from skillsd.api.host import Host
from skillsd.cli import output
from skillsd.cli.options import add_host_options, json_option
lazy from skillsd.api.check import (
    CheckReport,
    format_check_summary,
    format_github_annotations,
    format_text_report,
    list_skipped_display_paths,
)

_FORMAT_CHOICE = click.Choice(["text", "json", "sarif", "github"])
_TARGET_CHOICE = click.Choice(["claude-code", "spec"])
_KIND_CHOICE = click.Choice(["reference", "task", "fork", "script"])


@click.command("check")
@click.argument("paths", nargs=-1, type=click.Path(exists=True))
@click.option("--fix", is_flag=True, help="Apply the fixes that change no behaviour.")
@click.option(
    "--format",
    "output_format",
    type=_FORMAT_CHOICE,
    default="text",
    help="The output format. Default: text.",
)
@click.option(
    "--target",
    "targets",
    type=_TARGET_CHOICE,
    multiple=True,
    help="Raise the severity of this target's portability rules. Repeatable.",
)
@click.option("--ignore", multiple=True, metavar="RULE", help="Skip this rule. Repeatable.")
@click.option("--strict", is_flag=True, help="Exit with code 1 on warnings too.")
@click.option("--quiet", "-q", is_flag=True, help="Omit diagnostics of severity info.")
@json_option
@add_host_options
def check_files(
    host: Host,
    paths: tuple[str, ...],
    fix: bool,
    output_format: str,
    targets: tuple[str, ...],
    ignore: tuple[str, ...],
    strict: bool,
    quiet: bool,
    as_json: bool,
) -> int:
    """Lint the skill, command and agent files under PATHS, or under the current directory."""
    ignored_rules = [name.strip() for names in ignore for name in names.split(",")]
    report = host.check(*paths, fix=fix, ignore=ignored_rules, targets=targets, strict=strict)
    if quiet:
        diagnostics = [
            diagnostic for diagnostic in report.diagnostics if diagnostic.severity != "info"
        ]
        report = report._replace(diagnostics=diagnostics)
    output_format = "json" if as_json else output_format
    _print_diagnostics(report, output_format)
    for path in list_skipped_display_paths(report):
        output.print_to_stderr(f"note: {path} is not a skill, command or agent file.")
    if output_format == "text":
        output.print_to_stderr(format_check_summary(report))
        if fix and not report.passed:
            output.print_to_stderr(
                "note: --fix makes no change that would alter a skill's behaviour."
            )
    return 0 if report.passed else 1


def _print_diagnostics(report: CheckReport, output_format: str) -> None:
    if output_format == "json":
        output.print_json(report.to_json())
    elif output_format == "sarif":
        output.print_json(report.to_sarif())
    elif output_format == "github":
        sys.stdout.write(format_github_annotations(report))
    else:
        use_color = sys.stdout.isatty() and not os.environ.get("NO_COLOR")
        colorize = click.style if use_color else lambda text, _color: text
        sys.stdout.write(format_text_report(report, colorize))
    sys.stdout.flush()


@click.command("new")
@click.argument("name")
@click.option(
    "--kind", type=_KIND_CHOICE, default="reference", help="The template. Default: reference."
)
@click.option("--description", default="", help="What the skill does and when to use it.")
@click.option("--global", "personal", is_flag=True, help="Create a personal skill.")
@click.option(
    "--into",
    "parent_directory",
    type=click.Path(file_okay=False),
    help="Create the skill under this directory.",
)
@json_option
def create_skill(
    name: str,
    kind: Literal["reference", "task", "fork", "script"],
    description: str,
    personal: bool,
    parent_directory: str | None,
    as_json: bool,
) -> None:
    """Create the skill NAME from a template, by default in .claude/skills."""
    if personal and parent_directory:
        raise click.UsageError("--global and --into are mutually exclusive. Omit one of them.")
    skill = Host().create_skill(
        name,
        kind=kind,
        description=description,
        scope="personal" if personal else "project",
        parent_directory=parent_directory,
    )
    if as_json:
        output.print_json(skill.to_json())
    else:
        output.print_text("\n".join(os.path.relpath(path) for path in skill.files))

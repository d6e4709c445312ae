"""The `plugin` commands."""

import sys
from collections.abc import Sequence
from contextlib import closing

import click

from skillsd.api.host import Host
from skillsd.cli import output
from skillsd.cli.fetching import (
    FetchProgressPrinter,
    dangerous_option,
    dry_run_option,
    force_option,
    format_reports,
    global_option,
)
from skillsd.cli.options import add_host_options, json_option
lazy from skillsd.api.install_reports import InstallError, InstallReport


@click.group("plugin")
def plugin_group() -> None:
    """Install, list and remove whole plugins."""


@plugin_group.command("install")
@click.argument("source")
@click.argument("names", metavar="[NAME]...", nargs=-1)
@click.option("--all", "all_plugins", is_flag=True, help="Install every plugin in SOURCE.")
@click.option("--yes", "-y", "is_confirmed", is_flag=True, help="Install without asking.")
@click.option(
    "--run-source-command",
    is_flag=True,
    help="Run the command that the marketplace declares for fetching a named plugin.",
)
@global_option
@force_option
@dangerous_option
@dry_run_option
@json_option
def install_plugins(
    source: str,
    names: tuple[str, ...],
    is_confirmed: bool,
    personal: bool,
    as_json: bool,
    **options: bool,
) -> None:
    """Scan a plugin, show what it runs, install it, and pin it in skillsd.lock.

    SOURCE is a plugin or a marketplace: a repository, archive or directory as for `skillsd
    install`, the URL of a marketplace.json, or NAME@MARKETPLACE for a known marketplace.
    """
    if options["all_plugins"] and names:
        raise click.UsageError("--all and NAME are mutually exclusive. Omit one of them.")
    progress, is_shown = FetchProgressPrinter(), False

    def confirm_install(reports: list[InstallReport]) -> bool:
        nonlocal is_shown
        progress.close()
        output.print_to_stderr("\n".join(report.summary for report in reports))
        is_shown = True
        return output.is_interactive() and click.confirm("Install?", err=True)

    try:
        with closing(progress):
            reports = Host().install_plugins(
                source,
                *names,
                all_plugins=options["all_plugins"],
                confirm=is_confirmed or confirm_install,
                run_source_command=options["run_source_command"],
                scope="personal" if personal else "project",
                force=options["force"],
                allow_dangerous=options["allow_dangerous"],
                dry_run=options["dry_run"],
                on_progress=progress,
            )
    except InstallError as error:
        if not as_json:
            _print_reports(error.reports, False, options["dry_run"], is_shown)
        raise
    _print_reports(reports, as_json, options["dry_run"], is_shown)


def _print_reports(
    reports: Sequence[InstallReport], as_json: bool, dry_run: bool = False, is_shown: bool = False
) -> None:
    """Print `reports`. If `is_shown`, the user has seen what each plugin runs, so omit that."""

    def format_report(report: InstallReport) -> str:
        if not is_shown:
            return report.summary
        lines = (report.summary.partition("\n")[0], report.to_json().get("notice"))
        return "\n  ".join(filter(None, lines))

    if as_json:
        output.print_json({"plugins": [report.to_json() for report in reports]})
    elif text := format_reports(reports, dry_run, format_report):
        output.print_text(text)


@plugin_group.command("list")
@json_option
@add_host_options
def list_plugins(host: Host, as_json: bool) -> None:
    """List the plugins that skillsd or Claude Code installed, and why any is not loaded."""
    plugins = host.plugins()
    if as_json:
        output.print_json([plugin.to_json() for plugin in plugins])
    elif plugins:
        rows = [
            [
                plugin.id,
                plugin.version or "-",
                "enabled" if plugin.enabled else "inactive",
                str(len(plugin.skills)),
                plugin.reason or plugin.description or "",
            ]
            for plugin in plugins
        ]
        output.print_table(["Plugin", "Version", "State", "Skills", "Details"], rows)
    else:
        output.print_to_stderr("No plugins are installed.")


@plugin_group.command("remove")
@click.argument("names", metavar="NAME...", nargs=-1, required=True)
@global_option
@force_option
@json_option
def remove_plugins(names: tuple[str, ...], personal: bool, force: bool, as_json: bool) -> None:
    """Remove plugins that skillsd installed."""
    reports = Host().remove_plugins(
        *names, scope="personal" if personal else "project", force=force
    )
    _print_reports(reports, as_json)


@plugin_group.command("enable")
@click.argument("name")
def enable_plugin(name: str) -> None:
    """Enable a plugin in your settings."""
    output.print_text(f"Enabled {name} in {Host().set_plugin_enabled(name, True)}")


@plugin_group.command("disable")
@click.argument("name")
def disable_plugin(name: str) -> None:
    """Disable a plugin in your settings. For one skill, use `skillsd disable PLUGIN:SKILL`."""
    output.print_text(f"Disabled {name} in {Host().set_plugin_enabled(name, False)}")


@plugin_group.command("configure")
@click.argument("name")
@click.argument("assignments", metavar="KEY[=VALUE]...", nargs=-1, required=True)
@add_host_options
def configure_plugin(host: Host, name: str, assignments: tuple[str, ...]) -> None:
    """Set a plugin's options. A KEY alone reads its value from stdin, and KEY= deletes it."""
    values: dict[str, str | None] = {}
    for key, separator, text in (assignment.partition("=") for assignment in assignments):
        if not separator and output.is_interactive():
            text = click.prompt(key, hide_input=True, err=True)
        elif not separator and not (text := sys.stdin.readline().rstrip("\r\n")):
            raise click.UsageError(f"stdin has no value for {key}. Pipe it in, or use {key}=VALUE.")
        values[key] = text or None
    host.configure_plugin(name, values)
    output.print_text(f"Configured {name}: {', '.join(values)}")

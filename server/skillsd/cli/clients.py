"""The `setup` and `hook` commands."""

import os
from itertools import groupby

import click

from skillsd.api.host import Host
from skillsd.cli import output
from skillsd.cli.options import dirs_option, files_option, json_option, plugin_dirs_option
from skillsd.clients.adapter import get_adapter
from skillsd.clients.names import CLIENT_NAMES, HOOK_CLIENT_NAMES
lazy from skillsd.cli.hook import handle_hook_event
lazy from skillsd.clients.changes import Change
lazy from skillsd.clients.hook import HookOptions
lazy from skillsd.clients.setup import set_up_clients

type Strings = tuple[str, ...]


@click.command("setup")
@click.argument("clients", metavar="[CLIENT]...", nargs=-1, type=click.Choice(CLIENT_NAMES))
@click.option("--project", is_flag=True, help="Edit the project's files, for a team to commit.")
@click.option("--dry-run", is_flag=True, help="Show the diff, and change nothing.")
@click.option("--undo", is_flag=True, help="Remove what this command has added.")
@json_option
def run_setup(clients: Strings, project: bool, dry_run: bool, undo: bool, as_json: bool) -> int:
    """Connect agent clients to skillsd. By default, every installed client.

    CLIENT is claude-code, codex, gemini, copilot, opencode, cursor or zed.
    """
    snapshot = Host().get_snapshot()
    changes = set_up_clients(snapshot, clients, in_project=project, dry_run=dry_run, undo=undo)
    if as_json:
        output.print_json([change.to_json(includes_diff=dry_run) for change in changes])
    elif not changes:
        output.print_text("Nothing to undo.")
    for name, group in groupby(changes, lambda change: change.client):
        adapter, client_changes = get_adapter(name), list(group)
        if not as_json:
            _print_changes(adapter.title, client_changes, dry_run)
        for change in client_changes:
            if change.error:
                output.print_to_stderr(f"error: {change.path}: {change.error}")
        step = adapter.project_step if project else adapter.user_step
        if step and not (dry_run or undo or client_changes[0].error):
            print_step = output.print_to_stderr if as_json else output.print_text
            print_step(f"  Next: {step}")
    if not (as_json or undo or dry_run or snapshot.project.trusted):
        output.print_text(
            "Skills run commands only in a project where you have run `skillsd trust`."
        )
    return 1 if any(change.error for change in changes) else 0


def _print_changes(title: str, changes: list[Change], dry_run: bool) -> None:
    """Print each of `changes`. Several generated command files share one line."""
    output.print_text(title)
    entry_count = sum(change.is_entry for change in changes)
    for change in changes:
        if not change.error and (not change.is_entry or entry_count == 1):
            output.print_text(f"  {change.action:<10}{change.path}")
            if dry_run and change.diff:
                output.print_text(change.diff)
    if entry_count > 1:
        directory = os.path.commonpath([change.path for change in changes if change.is_entry])
        action = "delete" if changes[-1].action == "delete" else "generate"
        output.print_text(f"  {action:<10}{entry_count} files in {directory}")


class _NonBlockingHookCommand(click.Command):
    """A command that exits with code 0 on a usage error, since code 2 would block the prompt."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        try:
            return super().parse_args(ctx, args)
        except click.UsageError as error:
            output.print_to_stderr(f"skillsd hook: {error.format_message()}")
            ctx.exit(0)


@click.command("hook", cls=_NonBlockingHookCommand)
@click.option("--client", type=click.Choice(HOOK_CLIENT_NAMES), help="The client's protocol.")
@click.option("--event", default="", help="The event's name, if the event does not contain it.")
@dirs_option
@plugin_dirs_option
@files_option
def run_hook(
    client: str | None, event: str, dirs: Strings, plugin_dirs: Strings, files: Strings
) -> None:
    """Answer an agent client's hook event. `skillsd setup` installs this command.

    With no client, report the skills that match a Claude Code UserPromptSubmit event.
    """
    handle_hook_event(HookOptions(client or "", event, dirs, plugin_dirs, files))

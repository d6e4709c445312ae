"""The `trust`, `enable` and `disable` commands."""

import click

from skillsd.api.host import Host
from skillsd.cli import output
from skillsd.cli.options import add_workspace_options, complete_skill_name, json_option
lazy from skillsd.api.settings import describe_remaining_override


@click.command("trust")
@click.argument("directory", metavar="[DIR]", default=".", type=click.Path(True, file_okay=False))
@click.option(
    "--revoke", is_flag=True, help="Revoke trust, and delete the stored command approvals."
)
@json_option
def set_project_trust(directory: str, revoke: bool, as_json: bool) -> None:
    """Allow a project's skills to run commands and grant tools.

    Trust covers the repository that contains DIR, and is stored outside it.
    """
    root = Host(directory).trust(not revoke)
    if as_json:
        output.print_json({"path": root, "trusted": not revoke})
    else:
        output.print_text(f"{'No longer trusting' if revoke else 'Trusted'} {root}")


def _create_toggle_command(verb: str, enabled: bool, summary: str) -> click.Command:
    """Return the command named `verb`, which sets a skill's state to `enabled`."""

    @click.command(verb, help=summary)
    @click.argument("name", shell_complete=complete_skill_name)
    @click.option("--global", "everywhere", is_flag=True, help="Apply to every project.")
    @add_workspace_options
    def set_skill_enabled(
        host: Host, files: tuple[str, ...], as_json: bool, name: str, everywhere: bool
    ) -> None:
        path = host.set_enabled(name, enabled, everywhere=everywhere, files=files)
        if as_json:
            output.print_json({"name": name, "enabled": enabled, "path": path})
            return
        output.print_text(f"{verb.capitalize()}d {name} in {path}")
        if enabled and (message := describe_remaining_override(host.get_snapshot(files), name)):
            output.print_to_stderr(f"note: {message}")

    return set_skill_enabled


enable_command = _create_toggle_command(
    "enable", True, "Restore a disabled skill to its previous state."
)
disable_command = _create_toggle_command(
    "disable", False, "Disable a skill for both the user and the model."
)

"""The `list` command."""

import click

from skillsd.api.host import Host
from skillsd.api.types import Actor
from skillsd.cli.direct import print_skill_list
from skillsd.cli.options import ACTOR_CHOICE, add_workspace_options


@click.command("list")
@click.option(
    "--for", "actor", type=ACTOR_CHOICE, help="List only the skills that this actor may invoke."
)
@add_workspace_options
def list_skills(host: Host, files: tuple[str, ...], as_json: bool, actor: Actor | None) -> None:
    """List every skill with its scope and state."""
    print_skill_list(host, files, as_json, actor)

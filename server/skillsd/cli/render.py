"""The `render` command."""

import click

from skillsd.api.host import Host
from skillsd.api.types import Actor
from skillsd.cli.direct import print_rendered_skill
from skillsd.cli.options import ACTOR_CHOICE, add_workspace_options, complete_skill_name


@click.command("render")
@click.argument("invocation", nargs=-1, required=True, shell_complete=complete_skill_name)
@click.option(
    "--as", "actor", type=ACTOR_CHOICE, default="user", help="The invoking actor. Default: user."
)
@click.option("--preview", is_flag=True, help="Show the commands without running them.")
@add_workspace_options
def render_skill(
    host: Host,
    files: tuple[str, ...],
    as_json: bool,
    invocation: tuple[str, ...],
    actor: Actor,
    preview: bool,
) -> None:
    """Render a skill, as in: skillsd render '/fix-issue 123'."""
    print_rendered_skill(host, invocation, files, as_json, actor, preview)

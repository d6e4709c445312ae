"""The options that commands share."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import click

from skillsd.api.host import Host
from skillsd.errors import SkillsdError
lazy from skillsd.api.skills import list_skill_names

type Handler = Callable[..., Any]
ACTOR_CHOICE = click.Choice(["user", "model"])
_DIRECTORY_TYPE = click.Path(exists=True, file_okay=False)

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON, for scripts.")
files_option = click.option(
    "--file",
    "files",
    multiple=True,
    type=click.Path(),
    help="A touched file, which activates nested and `paths` skills. Repeatable.",
)
dirs_option = click.option(
    "--dir",
    "dirs",
    multiple=True,
    type=_DIRECTORY_TYPE,
    help="An additional skill directory. Repeatable.",
)
plugin_dirs_option = click.option(
    "--plugin-dir",
    "plugin_dirs",
    multiple=True,
    type=_DIRECTORY_TYPE,
    help="A plugin directory. Repeatable.",
)
registry_option = click.option(
    "--registry", default="", metavar="URL", help="Use this registry, not the configured one."
)


def add_host_options(handler: Handler) -> Handler:
    """Add --dir and --plugin-dir to `handler`, which receives a `host` built from them."""

    @dirs_option
    @plugin_dirs_option
    @wraps(handler)
    def call_handler(dirs: tuple[str, ...], plugin_dirs: tuple[str, ...], **options: Any) -> Any:
        return handler(host=Host(dirs=dirs, plugin_dirs=plugin_dirs), **options)

    return call_handler


def add_workspace_options(handler: Handler) -> Handler:
    """Add the host options, --file and --json. `handler` receives `host`, `files` and `as_json`."""
    return add_host_options(files_option(json_option(handler)))


def complete_skill_name(
    _context: click.Context, _parameter: click.Parameter, prefix: str
) -> list[str]:
    """Return the shell completions of `prefix`, a partial skill name with an optional slash."""
    slash = "/" if prefix.startswith("/") else ""
    try:
        names = list_skill_names(Host().workspace)
    except SkillsdError:
        return []
    return sorted(slash + name for name in names if (slash + name).startswith(prefix))

"""The click group of all commands."""

from importlib import import_module

import click

from skillsd.cli.command_record import CommandRecord
from skillsd.spelling import format_suggestion
from skillsd.system.log import enable_debug_log, log_debug
from skillsd.system.text import escape_control_characters
from skillsd.version import __version__

# Each module is imported only when one of its commands runs.
_COMMANDS_BY_MODULE = {
    "list": ("list",),
    "clients": ("setup", "hook"),
    "render": ("render",),
    "explain": ("explain", "doctor"),
    "settings": ("trust", "enable", "disable"),
    "match": ("match", "prompt", "test"),
    "embeddings": ("embeddings",),
    "authoring": ("check", "new"),
    "evaluation": ("eval",),
    "agent": ("run", "script"),
    "install": ("install", "remove", "push"),
    "update": ("update", "outdated", "sync"),
    "accept": ("accept",),
    "plugin": ("plugin",),
    "importing": ("import",),
    "registry": ("registry",),
    "lessons": ("lessons",),
    "route": ("route",),
    "daemon": ("daemon",),
    "servers": ("lsp", "mcp", "acp", "completion"),
}
_COMMANDS_BY_HELP_SECTION = {
    "Use skills": ("setup", "list", "render", "explain", "trust", "enable", "disable", "doctor"),
    "Write skills": ("new", "check", "match", "test", "eval"),
    "Install and share": (
        *("install", "plugin", "outdated", "update", "sync", "remove", "import", "accept"),
        *("push", "registry"),
    ),
    "Built-in agent": ("run", "script", "lessons", "route"),
    "Integrate": ("hook", "prompt", "lsp", "mcp", "acp", "daemon", "embeddings", "completion"),
}


def _start_command_log(context: click.Context, _option: click.Parameter, verbose: bool) -> None:
    """Enable logging if `verbose`, and record the command's name. Click calls it at each level."""
    if verbose:
        enable_debug_log()
    context.ensure_object(CommandRecord).name = context.command_path
    if not isinstance(context.command, click.Group):
        log_debug("command.started", name=context.command_path, version=__version__)


_VERBOSE_OPTION = click.Option(
    ["--verbose"],
    is_flag=True,
    is_eager=True,
    expose_value=False,
    callback=_start_command_log,
    help="Write a debug log to stderr.",
)


def _add_verbose_option(command: click.Command) -> click.Command:
    """Add `--verbose` to `command` and its subcommands, and return `command`."""
    if _VERBOSE_OPTION not in command.params:
        command.params.append(_VERBOSE_OPTION)
    if isinstance(command, click.Group):
        for subcommand in command.commands.values():
            _add_verbose_option(subcommand)
    return command


class _LazyCommandGroup(click.Group):
    """A command group that imports a command's module on demand."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [name for names in _COMMANDS_BY_MODULE.values() for name in names]

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, names in _COMMANDS_BY_HELP_SECTION.items():
            commands = filter(None, (self.get_command(ctx, name) for name in names))
            with formatter.section(title):
                formatter.write_dl(
                    [(str(command.name), command.get_short_help_str(200)) for command in commands]
                )

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        module = next(
            (module for module, names in _COMMANDS_BY_MODULE.items() if cmd_name in names), None
        )
        if module is None:
            if ctx.resilient_parsing or cmd_name.startswith("-"):
                return None
            suggestion = format_suggestion(cmd_name, self.list_commands(ctx))
            ctx.fail(f"Unknown command `{escape_control_characters(cmd_name)}`.{suggestion}")
        members = vars(import_module(f"skillsd.cli.{module}")).values()
        commands = (member for member in members if isinstance(member, click.Command))
        return _add_verbose_option(
            next(command for command in commands if command.name == cmd_name)
        )


@click.group(
    "skillsd",
    cls=_LazyCommandGroup,
    params=[_VERBOSE_OPTION],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(__version__, prog_name="skillsd", message="%(prog)s %(version)s")
def dispatch_command() -> None:
    """Host Agent Skills for every editor and every agent.

    Commands operate on the current directory. Start with `skillsd list` to see your skills,
    and `skillsd setup` to connect your agent clients.
    """

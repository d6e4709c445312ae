"""Renders the command reference from the click commands."""

import inspect
from collections.abc import Iterator

import click

from scripts.docs.markdown import format_page, format_table
from skillsd.cli.dispatch import dispatch_command

_GLOBAL_OPTION_NAMES = ("help", "verbose")
#: These options mean the same in every command that has them, so the page describes them once.
_SHARED_OPTIONS = ("--dir", "--plugin-dir", "--file", "--json")


def iter_contexts(parent: click.Context) -> Iterator[click.Context]:
    """Yield a context for each visible command below `parent`, depth first."""
    group = parent.command
    if isinstance(group, click.Group):
        for name in group.list_commands(parent):
            command = group.get_command(parent, name)
            if command and not command.hidden:
                yield (context := click.Context(command, parent, name))
                yield from iter_contexts(context)


def _list_options(context: click.Context) -> list[click.Option]:
    return [
        option
        for option in context.command.params
        if isinstance(option, click.Option)
        and not option.hidden
        and option.name not in _GLOBAL_OPTION_NAMES
    ]


def _describe_option(option: click.Option, context: click.Context) -> tuple[str, str]:
    spelling, text = option.get_help_record(context)
    has_default = type(option.default) in (str, int, float) and option.default != ""
    if has_default and "default" not in text.lower():
        text += f" Default: `{option.default}`."
    return f"`{spelling}`", text


def _describe_command(context: click.Context) -> Iterator[str]:
    command = context.command
    yield f"## {context.command_path}"
    usage = " ".join([context.command_path, *command.collect_usage_pieces(context)])
    yield f"```text\n{usage}\n```"
    for paragraph in inspect.cleandoc(command.help or "").split("\n\n"):
        # In click, a paragraph that starts with a backspace is preformatted.
        yield f"```text{paragraph[1:]}\n```" if paragraph.startswith("\b") else paragraph
    options = _list_options(context)
    own_options = [option for option in options if option.opts[0] not in _SHARED_OPTIONS]
    rows = (_describe_option(option, context) for option in own_options)
    yield format_table(("Option", "Meaning"), rows)
    if shared_names := [f"`{option.opts[0]}`" for option in options if option not in own_options]:
        yield f"[Shared options](#shared-options): {', '.join(shared_names)}."


def render_commands_page() -> str:
    # click caches each command's help option, so the context must have the real option names.
    root = click.Context(dispatch_command, info_name="skillsd", **dispatch_command.context_settings)
    contexts = list(iter_contexts(root))
    index_rows = (
        (
            f"[`{context.info_name}`](#skillsd-{context.info_name})",
            context.command.get_short_help_str(limit=200),
        )
        for context in contexts
        if context.parent is root
    )
    shared_rows = {
        option.opts[0]: _describe_option(option, context)
        for context in contexts
        for option in _list_options(context)
        if option.opts[0] in _SHARED_OPTIONS
    }
    blocks = [
        "Commands operate on the current directory. Every command takes `--help` and `--verbose`, "
        "and `skillsd --version` prints the version. [Command output](output.md) describes exit "
        "codes, JSON and the debug log.",
        format_table(("Command", "Purpose"), index_rows),
        "## Shared options",
        format_table(("Option", "Meaning"), shared_rows.values()),
        *(block for context in contexts for block in _describe_command(context)),
    ]
    return format_page("Commands", blocks)

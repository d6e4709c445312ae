"""The stdio server commands `lsp`, `mcp` and `acp`, and the `completion` command."""

import click
lazy from click.shell_completion import shell_complete

from skillsd.api.host import Host
from skillsd.cli.options import dirs_option, files_option, plugin_dirs_option
from skillsd.clients.names import CLIENT_NAMES
lazy from skillsd.acp.server import serve_acp
lazy from skillsd.lsp.server import run_language_server
lazy from skillsd.mcp.server import serve_mcp

type Paths = tuple[str, ...]


@click.command("lsp")
@click.option("--stdio", is_flag=True, expose_value=False, hidden=True)  # clients add it
@dirs_option
@plugin_dirs_option
def run_lsp_server(dirs: Paths, plugin_dirs: Paths) -> None:
    """Serve the Language Server Protocol on stdio."""
    run_language_server(dirs, plugin_dirs)


@click.command("mcp")
@click.option(
    "--project",
    default=".",
    type=click.Path(exists=True, file_okay=False),
    help="The start directory, for clients that cannot set one.",
)
@click.option(
    "--client",
    type=click.Choice(CLIENT_NAMES),
    help="Leave out what this client, or skillsd's hook in it, provides. `setup` sets it.",
)
@dirs_option
@plugin_dirs_option
@files_option
def run_mcp_server(
    project: str, client: str | None, dirs: Paths, plugin_dirs: Paths, files: Paths
) -> None:
    """Serve the Model Context Protocol on stdio."""
    serve_mcp(Host(project, dirs=dirs, plugin_dirs=plugin_dirs), files, client)


@click.command("acp")
@dirs_option
@plugin_dirs_option
def run_acp_server(dirs: Paths, plugin_dirs: Paths) -> None:
    """Serve the Agent Client Protocol on stdio."""
    serve_acp(dirs, plugin_dirs)


@click.command("completion")
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def print_completion_script(context: click.Context, shell: str) -> None:
    """Print a completion script, as in: eval "$(skillsd completion bash)"."""
    shell_complete(
        context.find_root().command, {}, "skillsd", "_SKILLSD_COMPLETE", f"{shell}_source"
    )

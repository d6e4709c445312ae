"""The `registry` commands, which manage releases and tokens and run the server."""

import time
from collections.abc import Sequence
from typing import Literal

import click
lazy import msgspec

from skillsd.api.host import Host
from skillsd.cli import output
from skillsd.cli.options import json_option, registry_option
from skillsd.system.text import escape_control_characters
lazy from skillsd.api.registry import (
    Release,
    create_registry_token,
    delete_releases,
    list_registry_tokens,
    list_releases,
    revoke_registry_token,
    serve_registry,
    set_release_deprecated,
)

_database_option = click.option(
    "--database",
    default="",
    envvar="SKILLSD_REGISTRY_DATABASE",
    metavar="URL",
    help="A postgresql:// URL or a SQLite file. Defaults to the embedded registry.",
)


def _print_json(value: Release | Sequence[Release]) -> None:
    output.print_json(msgspec.to_builtins(value))


def _format_date(timestamp: int) -> str:
    return time.strftime("%Y-%m-%d", time.localtime(timestamp))


@click.group("registry")
def manage_registry() -> None:
    """List, deprecate, delete and serve published skills."""


@manage_registry.command("list")
@click.argument("name", required=False)
@registry_option
@json_option
def _list_releases(name: str | None, registry: str, as_json: bool) -> None:
    """List the latest version of every skill, or every version of NAME."""
    releases = list_releases(Host().workspace, name, registry, output.print_warning)
    if as_json:
        _print_json(releases)
    elif releases:
        rows = [
            (
                release.name,
                f"{release.version} (deprecated)" if release.deprecated else release.version,
                _format_date(release.published_at),
                release.description,
            )
            for release in releases
        ]
        output.print_table(("Name", "Version", "Published", "Description"), rows)
    else:
        output.print_to_stderr(
            "The registry contains no releases. Run `skillsd push` to publish a skill."
        )


@manage_registry.command("deprecate")
@click.argument("reference", metavar="NAME@VERSION")
@click.option("--undo", is_flag=True, help="Remove the deprecation.")
@registry_option
@json_option
def _deprecate_release(reference: str, undo: bool, registry: str, as_json: bool) -> None:
    """Exclude a version from resolving as the latest. NAME@VERSION still resolves."""
    if "@" not in reference:
        raise click.UsageError(
            f"Expected NAME@VERSION; got `{escape_control_characters(reference)}`. Append @VERSION."
        )
    release = set_release_deprecated(
        Host().workspace, reference, not undo, registry, output.print_warning
    )
    if as_json:
        _print_json(release)
    else:
        output.print_text(f"{release.reference} is {'no longer ' if undo else ''}deprecated.")


@manage_registry.command("delete")
@click.argument("reference", metavar="NAME[@VERSION]")
@registry_option
@json_option
def _delete_releases(reference: str, registry: str, as_json: bool) -> None:
    """Delete a version, or all of them, unless a run has pinned one."""
    deleted_releases = delete_releases(Host().workspace, reference, registry, output.print_warning)
    if as_json:
        _print_json(deleted_releases)
    else:
        output.print_text("\n".join(f"Deleted {release.reference}" for release in deleted_releases))


@manage_registry.command("serve")
@_database_option
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option(
    "--port",
    default=8765,
    type=click.IntRange(0, 65535),
    help="The TCP port. 0 selects a free port.",
)
@click.option(
    "--anonymous-read", is_flag=True, help="Allow listing and downloading without a token."
)
def _serve_registry(database: str, host: str, port: int, anonymous_read: bool) -> None:
    """Serve the registry over HTTP. /openapi.json describes it."""
    serve_registry(
        Host().workspace,
        database,
        address=host,
        port=port,
        anonymous_read=anonymous_read,
        on_listening=output.print_to_stderr,
    )


@manage_registry.group("token")
def _manage_tokens() -> None:
    """Manage a server's tokens, directly in its database."""


@_manage_tokens.command("create")
@click.argument("name")
@click.option(
    "--publish", is_flag=True, help="Allow the token to push, deprecate and delete as well as read."
)
@_database_option
@json_option
def _create_token(name: str, publish: bool, database: str, as_json: bool) -> None:
    """Create the token NAME and print its secret. Only its hash is stored."""
    access: Literal["read", "publish"] = "publish" if publish else "read"
    secret = create_registry_token(Host().workspace, name, access, database)
    if as_json:
        output.print_json({"name": name, "access": access, "token": secret})
    else:
        output.print_text(secret)


@_manage_tokens.command("list")
@_database_option
@json_option
def _list_tokens(database: str, as_json: bool) -> None:
    """List each token's name, access level and creation date."""
    tokens = list_registry_tokens(Host().workspace, database)
    if as_json:
        output.print_json([token._asdict() for token in tokens])
    else:
        rows = [(token.name, token.access, _format_date(token.created_at)) for token in tokens]
        output.print_table(("Name", "Access", "Created"), rows)


@_manage_tokens.command("revoke")
@click.argument("name")
@_database_option
@json_option
def _revoke_token(name: str, database: str, as_json: bool) -> None:
    """Revoke the token NAME on every replica."""
    revoke_registry_token(Host().workspace, name, database)
    if as_json:
        output.print_json({"name": name, "revoked": True})
    else:
        output.print_text(f"Revoked {name}")

"""Lists, deprecates and deletes releases, serves a registry, and manages its tokens.

A `location` is a server URL, a database URL or a SQLite file. None selects the configured one.
"""

import os
import warnings
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager

from skillsd.api.boundary import resolve_path
from skillsd.bundle.names import create_reference, parse_reference
from skillsd.catalog.workspace import StrPath, Workspace
from skillsd.registry.models import Release, list_all_skills
from skillsd.registry.resolver import RegistryResolver
from skillsd.settings.layers import Settings
lazy from skillsd.registry import server, tokens
lazy from skillsd.registry.database import Database

__all__ = [
    "Release",
    "WarningCallback",
    "create_registries",
    "create_registry_token",
    "delete_releases",
    "list_registry_tokens",
    "list_releases",
    "revoke_registry_token",
    "serve_registry",
    "set_release_deprecated",
]

type WarningCallback = Callable[[str], None]

_SQLITE_URL_PREFIX = "sqlite:///"


def create_registries(
    workspace: Workspace,
    settings: Settings,
    location: StrPath | None,
    on_warning: WarningCallback | None,
) -> RegistryResolver:
    """Return a resolver that prefers `location`. Without `on_warning`, use `warnings.warn`."""
    config, warn = settings.config, on_warning or warnings.warn
    if isinstance(location, os.PathLike):
        return RegistryResolver(config, warn, resolve_path(workspace, location))
    location = (location or "").strip()
    if location.startswith(_SQLITE_URL_PREFIX):
        path = location.removeprefix(_SQLITE_URL_PREFIX).partition("?")[0]
    elif location and "://" not in location:
        # This rejects a host name without a scheme, which must not become a file name.
        path = RegistryResolver(config, warn, location).resolve_location()
    else:
        path = ""
    if path and not os.path.isabs(os.path.expanduser(path)):
        location = resolve_path(workspace, path)
    return RegistryResolver(config, warn, location)


def list_releases(
    workspace: Workspace, name: str | None, location: str | None, on_warning: WarningCallback
) -> list[Release]:
    """Return every version of the skill `name`, or the latest version of every skill."""
    with _open_registries(workspace, location, on_warning) as registries:
        registry = registries.open_registry()
        return (
            registry.list_versions(create_reference(name).name)
            if name
            else list_all_skills(registry)
        )


def set_release_deprecated(
    workspace: Workspace,
    reference: str,
    deprecated: bool,
    location: str | None,
    on_warning: WarningCallback,
) -> Release:
    """Set whether the release `reference`, specified as `name@version`, is deprecated."""
    parsed_reference = parse_reference(reference)
    with _open_registries(workspace, location, on_warning) as registries:
        return registries.open_registry().set_deprecated(parsed_reference, deprecated)


def delete_releases(
    workspace: Workspace, reference: str, location: str | None, on_warning: WarningCallback
) -> list[Release]:
    """Delete and return the release `name@version`, or every release of a bare `name`."""
    with _open_registries(workspace, location, on_warning) as registries:
        return registries.open_registry().delete_releases(parse_reference(reference))


def serve_registry(
    workspace: Workspace,
    location: str | None,
    *,
    address: str,
    port: int,
    anonymous_read: bool,
    on_listening: Callable[[str], None],
) -> None:
    """Serve the database at `location` until interrupted. `on_listening` receives its URL."""
    with _open_database(workspace, location) as database:
        server.serve_registry(database, address, port, anonymous_read, on_listening)


def create_registry_token(
    workspace: Workspace, name: str, access: tokens.AccessLevel, location: str | None
) -> str:
    """Create the token `name` and return its secret, of which only a hash is stored."""
    with _open_database(workspace, location) as database:
        return tokens.create_token(database, name, access)


def list_registry_tokens(workspace: Workspace, location: str | None) -> list[tokens.Token]:
    """Return the name, access level and creation time of each token."""
    with _open_database(workspace, location) as database:
        return tokens.list_tokens(database)


def revoke_registry_token(workspace: Workspace, name: str, location: str | None) -> None:
    """Delete the token `name`, or raise `unknown-token`."""
    with _open_database(workspace, location) as database:
        tokens.revoke_token(database, name)


def _open_registries(
    workspace: Workspace, location: str | None, on_warning: WarningCallback | None
) -> closing[RegistryResolver]:
    settings = workspace.get_snapshot().settings
    return closing(create_registries(workspace, settings, location, on_warning))


@contextmanager
def _open_database(workspace: Workspace, location: str | None) -> Iterator[Database]:
    with (
        _open_registries(workspace, location, None) as registries,
        closing(registries.open_database()) as database,
    ):
        yield database

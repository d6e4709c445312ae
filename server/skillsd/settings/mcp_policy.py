"""Claude Code's settings that restrict which MCP servers may be connected."""

import os
from typing import Any, Literal, NamedTuple
from urllib.parse import urlsplit

from skillsd.settings.layers import Settings
from skillsd.settings.permission_rules import matches_wildcard_parts
from skillsd.system import directories


class McpServer(NamedTuple):
    name: str
    #: The program and its arguments, for a stdio server.
    command: list[str] | None = None
    url: str | None = None
    origin: Literal["editor", "project", "plugin"] = "editor"


def find_mcp_violation(settings: Settings, server: McpServer) -> str | None:
    """Return the reason that policy blocks `server`, or None."""
    if server.origin != "plugin" and settings.is_restricted_to_plugins("mcp"):
        return "`strictPluginOnlyCustomization` allows only the MCP servers of plugins"
    for layer, name in settings.get_items("disabledMcpjsonServers"):
        if server.origin == "project" and name == server.name:
            return f"`disabledMcpjsonServers` in {layer.path} lists the server `{name}`"
    if server.origin == "editor" and settings.is_switch_on("disableSideloadFlags"):
        return f"{settings.describe_switch('disableSideloadFlags')} forbids user-supplied servers"
    if os.path.lexists(
        path := os.path.join(directories.get_managed_directory(), "managed-mcp.json")
    ):
        return f"{path} has exclusive control of MCP servers"
    for layer, entry in settings.get_items("deniedMcpServers"):
        if _matches_server(entry, server):
            return f"`deniedMcpServers` in {layer.path} blocks the server `{server.name}`"
    allowlists = settings.get_values("allowedMcpServers")
    if not allowlists:
        return None
    managed_only = settings.is_switch_on("allowManagedMcpServersOnly")
    # A layer that can only restrict does not extend another layer's list.
    has_granting_layer = any(not layer.restrict_only for layer, _ in allowlists)
    entries = [
        entry
        for layer, entry in settings.get_items("allowedMcpServers")
        if layer.tier == "managed"
        or not (managed_only or (layer.restrict_only and has_granting_layer))
    ]
    key = "serverUrl" if server.url else "serverCommand"
    specific_entries = [entry for entry in entries if isinstance(entry, dict) and key in entry]
    if any(_matches_server(entry, server) for entry in specific_entries or entries):
        return None
    allowlist_path = allowlists[-1][0].path
    return f"`allowedMcpServers` in {allowlist_path} does not list the server `{server.name}`"


def _matches_server(entry: Any, server: McpServer) -> bool:
    if not isinstance(entry, dict):
        return bool(entry == server.name)
    if "serverUrl" in entry:
        return server.url is not None and _matches_url(str(entry["serverUrl"]), server.url)
    if "serverCommand" in entry:
        return bool(entry["serverCommand"] == server.command)
    return bool(entry.get("serverName") == server.name)


def _matches_url(pattern: str, url: str) -> bool:
    """Return whether `url` matches the wildcard `pattern`.

    Origin and path are matched separately, so that a `*` in the host cannot span into the path.
    """
    scheme, separator, remainder = pattern.rpartition("://")
    host_pattern, slash, path_pattern = remainder.partition("/")
    parts = urlsplit(url)
    host = parts.netloc.rpartition("@")[2].lower().removesuffix(".")
    path = parts.path + (f"?{parts.query}" if parts.query else "")
    return (
        (not separator or matches_wildcard_parts(scheme.lower().split("*"), parts.scheme))
        and matches_wildcard_parts(host_pattern.lower().split("*"), host)
        and (not slash or matches_wildcard_parts(f"/{path_pattern}".split("*"), path or "/"))
    )

"""Reads the MCP bundles (`.mcpb`, `.dxt`) that `plugin install` has unpacked into a plugin."""

import os
import re
import sys
from typing import Any, NamedTuple

from skillsd.catalog.plugins.layout import MCP_BUNDLES_PATH
from skillsd.catalog.plugins.reader import JsonReader, get_object
from skillsd.system import directories
from skillsd.system.json_store import JsonObject


class McpBundle(NamedTuple):
    manifest_path: str
    #: The bundle's one server, by name, in the format of `.mcp.json`.
    servers: JsonObject
    #: In the format of a plugin manifest's `userConfig`.
    options: JsonObject


def get_bundle_directory(reference: str) -> str:
    """Return the POSIX path, in the plugin, for the bundle at the path or URL `reference`."""
    return f"{MCP_BUNDLES_PATH}/{directories.make_path_key(reference)[-12:]}"


def read_mcp_bundle(reader: JsonReader, root: str, reference: str) -> McpBundle | None:
    """Return the bundle `reference` of the plugin in `root`, or None if it is not unpacked."""
    directory = os.path.normpath(os.path.join(root, get_bundle_directory(reference)))
    manifest_path = os.path.join(directory, "manifest.json")
    if not (manifest := reader.read_object(manifest_path)):
        return None
    config = get_object(get_object(manifest, "server"), "mcp_config")
    overrides = get_object(get_object(config, "platform_overrides"), sys.platform)
    home = directories.get_home_directory()
    variables = {"__dirname": directory, "HOME": home, "pathSeparator": os.sep, "/": os.sep}
    for name in ("Desktop", "Documents", "Downloads"):
        variables[name.upper()] = os.path.join(home, name)

    def expand_variables(value: Any) -> Any:
        if isinstance(value, list):
            return [expand_variables(item) if isinstance(item, str) else item for item in value]
        if not isinstance(value, str):
            return value
        return re.sub(r"\$\{(\w+|/)\}", lambda match: variables.get(match[1], match[0]), value)

    environment = get_object(config, "env") | get_object(overrides, "env")
    command = expand_variables((config | overrides).get("command"))
    server = {
        "command": os.path.join(directory, command)
        if isinstance(command, str) and "/" in command
        else command,
        "args": expand_variables((config | overrides).get("args", [])),
        "env": {name: expand_variables(value) for name, value in environment.items()},
        "cwd": directory,
    }
    options = {
        key: schema | {"default": expand_variables(schema.get("default"))}
        for key, schema in get_object(manifest, "user_config").items()
        if isinstance(schema, dict)
    }
    return McpBundle(manifest_path, {str(manifest.get("name")): server}, options)

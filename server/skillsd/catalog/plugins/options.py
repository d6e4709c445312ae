"""The stored values of plugins' `userConfig` options."""

import os

from skillsd.catalog.plugins.reader import JsonReader, get_object
from skillsd.catalog.skill import Plugin
from skillsd.settings.layers import Settings
from skillsd.system import directories
from skillsd.system.json_store import JsonObject, find_newer_format

FORMAT_VERSION = 1


def get_options_path() -> str:
    """Return the file that `skillsd plugin configure` writes.

    Its name makes the permission gate treat it as a credential file.
    """
    return os.path.join(directories.get_data_directory(), "plugin-options", ".credentials.json")


def get_options_key(plugin: Plugin) -> str:
    """Return the key of `plugin` in the options file.

    Any project can contain a plugin of any name, so only Claude Code's IDs are unique.
    """
    return plugin.id if plugin.origin == "claude-code" else os.path.realpath(plugin.root)


def load_option_values(reader: JsonReader, settings: Settings, plugin: Plugin) -> JsonObject:
    """Return the configured options of `plugin`. A project's settings cannot supply any."""
    stored = reader.read_object(get_options_path()) or {}
    if problem := find_newer_format(get_options_path(), stored, FORMAT_VERSION):
        reader.problems.append(problem)
        stored = {}
    values: dict[str, JsonObject] = {"user": {}, "managed": {}}
    for layer, configs in settings.get_values("pluginConfigs"):
        if layer.tier in values and isinstance(configs, dict):
            config = get_object(configs, plugin.id)
            servers = get_object(config, "mcpServers")
            for name in servers:
                values[layer.tier] |= get_object(servers, name)
            values[layer.tier] |= get_object(config, "options")
    own_values = get_object(get_object(stored, "plugins"), get_options_key(plugin))
    return values["user"] | own_values | values["managed"]

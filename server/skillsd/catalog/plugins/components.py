"""Collects the components of one plugin from its manifest and its default locations."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from skillsd.catalog.declared_command import DeclaredCommand
from skillsd.catalog.plugins.definitions import (
    McpServerDefinition,
    OptionValue,
    PluginOption,
    PortableHook,
)
from skillsd.catalog.plugins.manifest import PluginManifest, resolve_component_paths
from skillsd.catalog.plugins.reader import (
    JsonReader,
    filter_objects,
    filter_paths,
    get_object,
    is_path_string,
)
from skillsd.catalog.skill import Location, Plugin
from skillsd.format.names import SKILL_FILE_NAME
from skillsd.system.json_store import JsonObject
lazy from skillsd.catalog.plugins.agent_plugins import iter_portable_hooks, iter_portable_servers
lazy from skillsd.catalog.plugins.mcp_bundles import McpBundle, read_mcp_bundle

_FRONTMATTER_KEYS = {
    "description": "description",
    "argumentHint": "argument-hint",
    "model": "model",
    "allowedTools": "allowed-tools",
}
#: Replaces the value of an unreadable hooks file, which may define a guard hook.
_UNREADABLE_HOOKS = "PreToolUse PreSkillShellCommand"


class PluginComponents(NamedTuple):
    """Everything that one plugin provides. Nothing may run unless `plugin.trusted` is true."""

    plugin: Plugin
    manifest: PluginManifest
    locations: list[Location]
    #: Each unparsed event map in Claude Code's format, with the file that contains it.
    hook_sources: list[tuple[str, object]]
    portable_hooks: list[PortableHook]
    mcp_servers: list[McpServerDefinition]
    #: The directory to append to `PATH` for shell commands, if the plugin has one.
    bin_directory: str | None
    #: By key, for `${user_config.KEY}` and `CLAUDE_PLUGIN_OPTION_<KEY>`.
    options: dict[str, PluginOption]


def load_components(
    reader: JsonReader,
    plugin: Plugin,
    manifest: PluginManifest,
    option_values: Mapping[str, OptionValue],
) -> PluginComponents:
    """Return the components of `plugin`. Raises `PluginLoadError`."""
    if manifest.format == "agent-plugins":
        schema = manifest.fields["$schema"]
        return PluginComponents(
            plugin,
            manifest,
            [_make_skills_location(plugin, os.path.join(plugin.root, "skills"), False)],
            [],
            list(iter_portable_hooks(reader, plugin, schema)),
            list(iter_portable_servers(reader, plugin, schema)),
            None,
            {},
        )
    agent_paths = _resolve_paths(reader, plugin, manifest, "agents")
    plugin = plugin._replace(
        agent_paths=tuple(agent_paths or [os.path.join(plugin.root, "agents")])
    )
    bin_directory = os.path.join(plugin.root, "bin")
    bundles = {
        reference: read_mcp_bundle(reader, plugin.root, reference)
        for reference in manifest.list_mcp_bundles()
    }
    servers = {server.name: server for server in _iter_servers(reader, plugin, manifest, bundles)}
    return PluginComponents(
        plugin,
        manifest,
        list(_iter_locations(reader, plugin, manifest)),
        _list_hook_sources(reader, plugin, manifest),
        [],
        list(servers.values()),
        bin_directory if reader.has_path(bin_directory) else None,
        _build_options(manifest, filter(None, bundles.values()), option_values),
    )


def _resolve_paths(
    reader: JsonReader, plugin: Plugin, manifest: PluginManifest, key: str
) -> list[str]:
    return resolve_component_paths(reader, manifest, plugin.root, key, manifest.list_values(key))


def _iter_locations(
    reader: JsonReader, plugin: Plugin, manifest: PluginManifest
) -> Iterator[Location]:
    skill_paths = _resolve_paths(reader, plugin, manifest, "skills")
    default_directory = os.path.join(plugin.root, "skills")
    entry = manifest.entry or manifest.fields
    if not skill_paths and not reader.has_path(default_directory):
        names = (SKILL_FILE_NAME, "skill.md", "Skill.md")
        if any(reader.has_path(plugin.root, name) for name in names):
            default_directory = plugin.root
    # Where a manifest lists skills, a grouping directory contains the ones that it omits.
    has_groups = not skill_paths
    # Entries that share the marketplace's root load only the skills that they list.
    if not (entry.get("source") in (".", "./") and filter_paths(entry.get("skills"))):
        skill_paths.insert(0, default_directory)
    yield from (_make_skills_location(plugin, path, has_groups) for path in skill_paths)
    command_paths = _resolve_paths(reader, plugin, manifest, "commands")
    command_maps = filter_objects(manifest.list_values("commands"))
    if not command_paths and not command_maps:
        command_paths = [os.path.join(plugin.root, "commands")]
    yield from (Location(path, "plugin", "commands", plugin=plugin) for path in command_paths)
    for commands in command_maps:
        for name, fields in commands.items():
            yield _make_command_location(reader, plugin, manifest, name, fields)


def _make_skills_location(plugin: Plugin, path: str, has_groups: bool) -> Location:
    return Location(path, "plugin", plugin=plugin, has_groups=has_groups)


def _make_command_location(
    reader: JsonReader, plugin: Plugin, manifest: PluginManifest, name: str, fields: JsonObject
) -> Location:
    """Return the location of one entry of a `commands` map.

    An inline command gets a path that does not exist, because a skill is identified by its path.
    """
    paths = resolve_component_paths(
        reader, manifest, plugin.root, "commands", [fields.get("source")]
    )
    frontmatter = tuple(
        (key, tuple(fields[field]) if field == "allowedTools" else fields[field])
        for field, key in _FRONTMATTER_KEYS.items()
        if field in fields
    )
    file_name = re.sub(r"[^\w.-]", "-", name)
    path = paths[0] if paths else f"{manifest.path}#{file_name}"
    command = DeclaredCommand(name, fields.get("content"), frontmatter)
    return Location(path, "plugin", "commands", plugin=plugin, command=command)


def _list_hook_sources(
    reader: JsonReader, plugin: Plugin, manifest: PluginManifest
) -> list[tuple[str, object]]:
    entry_events = get_object(manifest.entry, "hooks")
    sources: list[tuple[str, object]] = [(manifest.path, entry_events)] if entry_events else []
    for value in filter_objects(manifest.fields.get("hooks")):
        events = value.get("hooks", value)
        if isinstance(events, dict):  # the entry replaces the manifest's matchers for an event
            events = {event: events[event] for event in events if event not in entry_events}
        sources.append((manifest.path, events))
    default_path = os.path.join(plugin.root, "hooks", "hooks.json")
    for path in dict.fromkeys([default_path, *_resolve_paths(reader, plugin, manifest, "hooks")]):
        document = reader.read_object(path)
        if document is None:
            sources.append((path, _UNREADABLE_HOOKS))
        elif document:
            sources.append((path, document.get("hooks", document)))
    return sources


def _iter_servers(
    reader: JsonReader,
    plugin: Plugin,
    manifest: PluginManifest,
    bundles: Mapping[str, McpBundle | None],
) -> Iterator[McpServerDefinition]:
    """Yield the servers in declaration order. A later one replaces an earlier one of its name."""
    path = os.path.join(plugin.root, ".mcp.json")
    yield from parse_mcp_servers(reader, path, reader.read_object(path) or {})
    for value in manifest._replace(entry={}).list_values("mcpServers"):
        if isinstance(value, dict):
            yield from parse_mcp_servers(reader, manifest.path, value)
        elif bundle := bundles.get(value):
            yield from parse_mcp_servers(reader, bundle.manifest_path, bundle.servers)
        elif value in bundles:
            message = (
                f"The MCP bundle `{value}` of plugin `{plugin.name}` is not loaded. "
                "Install the plugin with `skillsd plugin install`, which unpacks it."
            )
            reader.report_problem(manifest.path, value, message)
        else:
            for path in resolve_component_paths(
                reader, manifest, plugin.root, "mcpServers", [value]
            ):
                yield from parse_mcp_servers(reader, path, reader.read_object(path) or {})


def parse_mcp_servers(
    reader: JsonReader, path: str, document: JsonObject
) -> Iterator[McpServerDefinition]:
    """Yield the servers of `document`, with or without the `mcpServers` wrapper, from `path`.

    An entry without a command or URL is skipped. An empty URL marks a connector that the user has
    not set up, so it is not reported.
    """
    servers = get_object(document, "mcpServers") if "mcpServers" in document else document
    for name, config in servers.items():
        fields = config if isinstance(config, dict) else {}
        transport = fields.get("type") or ("http" if "url" in fields else "stdio")
        transport = "http" if transport == "streamable-http" else transport
        required_key = "command" if transport == "stdio" else "url"
        if is_path_string(fields.get(required_key)):
            yield McpServerDefinition(name, path, fields | {"type": transport})
        elif name != "$schema" and fields.get("url") != "":
            message = f"MCP server `{name}` is skipped: `{required_key}` must be a string."
            reader.report_problem(path, name, message)


def _build_options(
    manifest: PluginManifest, bundles: Iterable[McpBundle], values: Mapping[str, OptionValue]
) -> dict[str, PluginOption]:
    declarations = [*filter_objects(manifest.fields.get("channels")), manifest.fields]
    all_schemas = [
        *(bundle.options for bundle in bundles),
        *(get_object(declaration, "userConfig") for declaration in declarations),
    ]
    return {
        key: PluginOption(key, schema, values.get(key, schema.get("default")))
        for schemas in all_schemas
        for key, schema in schemas.items()
        if isinstance(schema, dict)
    }

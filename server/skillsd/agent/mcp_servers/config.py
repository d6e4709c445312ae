"""Resolves the MCP servers of the enabled plugins and of a trusted project's `.mcp.json`."""

import os
import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import msgspec

from skillsd.catalog.locations import SearchPaths
from skillsd.catalog.plugins.components import PluginComponents, parse_mcp_servers
from skillsd.catalog.plugins.definitions import McpServerDefinition
from skillsd.catalog.plugins.reader import JsonReader
from skillsd.render.environment import build_command_environment
from skillsd.render.plugin_variables import (
    build_plugin_variables,
    describe_unset_option,
    expand_references,
)
from skillsd.settings.mcp_policy import McpServer
from skillsd.system import directories
from skillsd.system.files import FileDependencies

_UNTRUSTED_REASON = "the project is not trusted. Review it, then run `skillsd trust`"
# Besides model keys, these credentials are never expanded into a remote server's URL or headers.
_LOCAL_CREDENTIAL_PATTERN = re.compile(r"(?i)AWS_\w*(KEY|TOKEN)\w*|NPM_TOKEN|\w+_PROXY")


class ServerConfig(NamedTuple):
    """The settings that start or reach one MCP server."""

    #: The name and the command or URL, which the settings' MCP policy matches.
    identity: McpServer
    #: `stdio`, `http` or `sse`. Any other value fails to connect.
    transport: str
    environment: Mapping[str, str] = {}
    headers: Mapping[str, str] = {}
    working_directory: str = ""
    #: A directory to create before the server starts.
    data_directory: str = ""
    #: If not empty, why the server must not be started.
    unavailable_reason: str = ""


class _ServerFields(msgspec.Struct):
    type: str
    command: str = ""
    args: list[str | int | float] = []
    env: dict[str, str | int | float] = {}
    cwd: str = ""
    url: str = ""
    headers: dict[str, str] = {}


def load_server_configs(search_paths: SearchPaths) -> tuple[list[ServerConfig], list[str]]:
    """Return the project's and the plugins' servers, and a message for each invalid entry."""
    project, reader = search_paths.settings.project, JsonReader(FileDependencies())
    definitions: list[tuple[McpServerDefinition, PluginComponents | None]] = [
        (definition, components)
        for components in search_paths.plugins.components
        for definition in components.mcp_servers
    ]
    for directory in reversed(list(directories.iter_ancestors(project.start, project.root))):
        path = os.path.join(directory, ".mcp.json")
        servers = parse_mcp_servers(reader, path, reader.read_object(path) or {})
        definitions += ((definition, None) for definition in servers)
    environment = build_command_environment(search_paths) if definitions else {}
    configs = [_resolve_server(search_paths, *pair, environment) for pair in definitions]
    return configs, [str(problem) for problem in reader.problems]


def _resolve_server(
    search_paths: SearchPaths,
    definition: McpServerDefinition,
    components: PluginComponents | None,
    environment: dict[str, str],
) -> ServerConfig:
    project, plugin = search_paths.settings.project, components.plugin if components else None
    identity = McpServer(definition.name, origin="project")
    variables = {"CLAUDE_PROJECT_DIR": project.start}
    if components and plugin:
        identity = McpServer(f"plugin:{plugin.name}:{definition.name}", origin="plugin")
        variables = build_plugin_variables(components, project.start, reveals_sensitive=True)
    try:
        fields = msgspec.convert(definition.config, _ServerFields)
    except msgspec.ValidationError as error:
        return ServerConfig(identity, "", unavailable_reason=f"{definition.path}: {error}")
    reason = next(_iter_unavailable_reasons(search_paths, fields, components, variables), "")
    values = environment | variables
    if fields.type != "stdio":
        values = {key: values[key] for key in values if not _LOCAL_CREDENTIAL_PATTERN.match(key)}

    def expand_value(value: Any) -> str:
        if definition.is_expanded:
            return str(value)
        return expand_references(str(value), values, applies_defaults=True)

    if fields.type != "stdio":
        headers = {name: expand_value(value) for name, value in fields.headers.items()}
        identity = identity._replace(url=expand_value(fields.url))
        return ServerConfig(identity, fields.type, headers=headers, unavailable_reason=reason)
    # In an untrusted project's directory, even `npx` or `python -m` would load its code.
    directory = project.start if project.trusted else directories.get_home_directory()
    path_variables = {name: value for name, value in variables.items() if "_OPTION_" not in name}
    configured_variables = {name: expand_value(value) for name, value in fields.env.items()}
    return ServerConfig(
        identity._replace(command=list(map(expand_value, [fields.command, *fields.args]))),
        "stdio",
        environment | path_variables | configured_variables,
        working_directory=os.path.join(directory, expand_value(fields.cwd)),
        data_directory=plugin.data_directory if plugin else "",
        unavailable_reason=reason,
    )


def _iter_unavailable_reasons(
    search_paths: SearchPaths,
    fields: _ServerFields,
    components: PluginComponents | None,
    variables: Mapping[str, str],
) -> Iterator[str]:
    project = search_paths.settings.project
    if not (components.plugin.trusted if components else project.trusted):
        yield _UNTRUSTED_REASON
    process_fields = [fields.command, fields.args, fields.cwd, *fields.env.values()]
    if not project.trusted and re.search(r"CLAUDE_PROJECT_DIR|\$\{?PWD\b", str(process_fields)):
        yield f"it uses the project's directory, and {_UNTRUSTED_REASON}"
    if components and (
        message := describe_unset_option(str(fields), variables, components.plugin.id)
    ):
        yield message

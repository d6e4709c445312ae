"""Validates the files of the Agent Plugins format: `plugin.json`, `mcp.json` and `hooks.json`."""

import os
import re
from collections.abc import Callable, Iterator
from typing import Any
lazy from ipaddress import ip_address
lazy from urllib.parse import urlsplit

from skillsd.catalog.plugins.definitions import McpServerDefinition, PortableHook
from skillsd.catalog.plugins.reader import (
    JsonReader,
    PluginLoadError,
    is_string_list,
    is_string_map,
)
from skillsd.catalog.skill import Plugin
from skillsd.system.json_store import JsonObject, locate_problem
from skillsd.system.paths import is_inside
from skillsd.system.windows_paths import join_untrusted_path

type _Validators = dict[str, Callable[[Any], object]]

_SCHEMAS = [
    f"https://agent-plugins.org/schemas/{version}/plugin.schema.json"
    for version in ("1.0.0", "1.1.0")
]
_NAME_PATTERN = r"(?!.*(?:--|\.\.))[a-z0-9](?:[a-z0-9.-]{0,62}[a-z0-9])?"
_HEADER_NAME_PATTERN = r"[!#$%&'*+.^_`|~0-9A-Za-z-]+"
_HOOK_EVENTS = ("SessionStart", "UserPromptSubmit", "PreToolUse", "PostToolUse", "Stop")
_TEXT_FIELDS = """displayName version description homepage repository license privacyPolicyUrl
    termsOfServiceUrl""".split()


def _is_string(value: object) -> bool:
    return isinstance(value, str) and "\0" not in value


def _is_extension_map(value: object) -> bool:
    return isinstance(value, dict)


def _is_header_map(value: Any) -> bool:
    return (
        is_string_map(value)
        and len({name.lower() for name in value}) == len(value)
        and all(re.fullmatch(_HEADER_NAME_PATTERN, name) for name in value)
        and not any(re.search(r"[\0\r\n]", text) for text in value.values())
    )


def _is_endpoint_url(value: Any) -> bool:
    """Return whether `value` is an HTTPS or loopback HTTP URL without credentials or fragment."""
    if not _is_string(value) or "#" in value:
        return False
    try:
        url = urlsplit(value)
        if not url.hostname or "@" in url.netloc or url.scheme not in ("http", "https"):
            return False
        is_secure = url.scheme == "https" or url.hostname == "localhost"
        return is_secure or ip_address(url.hostname).is_loopback
    except ValueError:
        return False


_MANIFEST_FIELDS: _Validators = {
    "$schema": _SCHEMAS.__contains__,
    "name": lambda value: _is_string(value) and re.fullmatch(_NAME_PATTERN, value),
    **dict.fromkeys(_TEXT_FIELDS, _is_string),
    "author": lambda value: is_string_map(value) and value.keys() <= {"name", "email", "url"},
    "keywords": is_string_list,
    "extensions": _is_extension_map,
}
_HANDLER_FIELDS: _Validators = {
    "command": _is_string,
    "args": is_string_list,
    "extensions": _is_extension_map,
}
_STDIO_FIELDS: _Validators = _HANDLER_FIELDS | {
    "type": "stdio".__eq__,
    "env": lambda value: is_string_map(value) and not value.keys() & {"PLUGIN_ROOT", "PLUGIN_DATA"},
    "cwd": _is_string,
}
_REMOTE_FIELDS: _Validators = {
    "type": ("streamable-http", "sse").__contains__,
    "url": _is_endpoint_url,
    "headers": _is_header_map,
    "extensions": _is_extension_map,
}


def _validate_object(value: object, validators: _Validators, required: tuple[str, ...]) -> None:
    """Raise ValueError unless `value` is an object with only valid fields of `validators`."""
    if not isinstance(value, dict):
        raise ValueError(f"it must be an object; got {value!r:.60}")
    for key in required:
        if key not in value:
            raise ValueError(f"`{key}` is required")
    for key, field in value.items():
        if key not in validators:
            raise ValueError(f"`{key}` is not a field of Agent Plugins 1.1")
        if not validators[key](field):
            # `env` and `headers` may contain secrets.
            detail = "" if key in ("env", "headers") else f"; got {field!r:.80}"
            raise ValueError(f"`{key}` does not conform to Agent Plugins 1.1{detail}")


def parse_portable_manifest(
    reader: JsonReader, path: str, fields: JsonObject, default_name: str
) -> JsonObject:
    """Return the known fields of the manifest in `path`, and report the unknown ones.

    Raises `PluginLoadError` for any other violation.
    """
    known_fields = {key: value for key, value in fields.items() if key in _MANIFEST_FIELDS}
    try:
        _validate_object(known_fields, _MANIFEST_FIELDS, ("name",))
        _resolve_inside(os.path.dirname(path), "plugin.json")
    except ValueError as error:
        message = f"Plugin `{default_name}` is not loaded: {error}."
        raise PluginLoadError(locate_problem(path, str(error).split("`")[1], message)) from None
    for key in sorted(fields.keys() - known_fields.keys()):
        message = f"`{key}` is not a field of Agent Plugins 1.1, and is ignored. Remove it."
        reader.report_problem(path, key, message)
    return known_fields


def _resolve_inside(directory: str, relative_path: str) -> str:
    """Return `relative_path` joined to `directory`. Raise ValueError if it resolves outside."""
    path = os.path.normpath(join_untrusted_path(directory, relative_path))
    if not is_inside(os.path.realpath(path), os.path.realpath(directory)):
        raise ValueError(f"`{relative_path}` resolves outside {directory}")
    return path


def _get_variables(plugin: Plugin) -> dict[str, str]:
    return {"PLUGIN_ROOT": os.path.realpath(plugin.root), "PLUGIN_DATA": plugin.data_directory}


def _expand_placeholders(plugin: Plugin, text: str) -> str:
    variables = _get_variables(plugin)
    return re.sub(r"\$\{(PLUGIN_ROOT|PLUGIN_DATA)\}", lambda match: variables[match[1]], text)


def _resolve_arguments(plugin: Plugin, fields: JsonObject) -> tuple[str, ...]:
    """Return the executable and the expanded arguments of a server or handler."""
    command = fields["command"]
    if command.startswith("./"):
        command = _resolve_inside(plugin.root, command)
    elif not re.fullmatch(r"[^\s/\\]+", command):
        raise ValueError(f"`command` must be a bare name or begin with `./`; got {command!r:.80}")
    return command, *(_expand_placeholders(plugin, text) for text in fields.get("args", ()))


def _resolve_working_directory(plugin: Plugin, text: str) -> str:
    prefix, _, relative_path = text.partition("/")
    bases = {f"${{{name}}}": path for name, path in _get_variables(plugin).items()}
    if not (base := plugin.root if text.startswith("./") else bases.get(prefix)):
        raise ValueError(f"`cwd` must begin with `./` or a placeholder; got {text!r:.80}")
    return _resolve_inside(base, _expand_placeholders(plugin, relative_path))


def _read_component(
    reader: JsonReader, plugin: Plugin, manifest_schema: str, file_name: str, key: str
) -> JsonObject:
    """Return the object under `key` in the plugin's `file_name`, or an empty one if invalid."""
    path = os.path.join(plugin.root, file_name)
    document = reader.read_object(path)
    if document is None or not reader.has_path(path):
        return {}
    schema = manifest_schema.replace("plugin.schema", file_name.replace(".json", ".schema"))
    validators: _Validators = {"$schema": lambda value: value == schema, key: _is_extension_map}
    try:
        _resolve_inside(plugin.root, file_name)
        _validate_object(document, validators, tuple(validators))
    except ValueError as error:
        message = f"The `{key}` of plugin `{plugin.name}` are not loaded: {error}."
        reader.report_problem(path, "$schema", message)
        return {}
    return dict(document[key])


def iter_portable_servers(
    reader: JsonReader, plugin: Plugin, manifest_schema: str
) -> Iterator[McpServerDefinition]:
    """Yield the valid servers in the plugin's `mcp.json`, and report the invalid ones."""
    path = os.path.join(plugin.root, "mcp.json")
    servers = _read_component(reader, plugin, manifest_schema, "mcp.json", "mcpServers")
    for name, fields in servers.items():
        try:
            yield McpServerDefinition(name, path, _convert_server(plugin, fields), True)
        except ValueError as error:
            message = f"MCP server `{name}` of plugin `{plugin.name}` is skipped: {error}."
            reader.report_problem(path, name, message)


def _convert_server(plugin: Plugin, fields: Any) -> JsonObject:
    """Return the server `fields` in Claude Code's format. Raises ValueError."""
    if not isinstance(fields, dict) or fields.get("type") != "stdio":
        _validate_object(fields, _REMOTE_FIELDS, ("type", "url"))
        transport = "sse" if fields["type"] == "sse" else "http"
        return {"type": transport, "url": fields["url"], "headers": fields.get("headers", {})}
    _validate_object(fields, _STDIO_FIELDS, ("command",))
    command, *arguments = _resolve_arguments(plugin, fields)
    environment = {
        name: _expand_placeholders(plugin, text) for name, text in fields.get("env", {}).items()
    }
    return {
        "type": "stdio",
        "command": command,
        "args": arguments,
        "env": environment | _get_variables(plugin),
        "cwd": _resolve_working_directory(plugin, fields.get("cwd", "./")),
    }


def iter_portable_hooks(
    reader: JsonReader, plugin: Plugin, manifest_schema: str
) -> Iterator[PortableHook]:
    """Yield the valid handlers in the plugin's `hooks.json`, and report the invalid ones."""
    path = os.path.join(plugin.root, "hooks.json")
    events = _read_component(reader, plugin, manifest_schema, "hooks.json", "hooks")
    for event, handlers in events.items():
        prefix = f"A `{event}` hook of plugin `{plugin.name}` is skipped"
        if event not in _HOOK_EVENTS or not isinstance(handlers, list) or not handlers:
            message = f"{prefix}: use one of {', '.join(_HOOK_EVENTS)}, with a list of handlers."
            reader.report_problem(path, event, message)
            continue
        for fields in handlers:
            try:
                _validate_object(fields, _HANDLER_FIELDS, ("command",))
                yield PortableHook(event, path, _resolve_arguments(plugin, fields))
            except ValueError as error:
                reader.report_problem(path, event, f"{prefix}: {error}.")

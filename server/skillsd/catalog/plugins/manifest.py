"""Reads and validates a plugin's manifest, and combines it with the marketplace entry."""

import os
import re
from typing import Any, NamedTuple

from skillsd.catalog.plugins.layout import (
    MANIFEST_PATH,
    MCP_BUNDLE_SUFFIXES,
    PORTABLE_MANIFEST_PATH,
)
from skillsd.catalog.plugins.reader import (
    JsonReader,
    PluginLoadError,
    filter_objects,
    filter_paths,
    is_string_list,
)
from skillsd.catalog.skill import PluginFormat
from skillsd.errors import Problem
from skillsd.system.json_store import JsonObject, locate_problem
from skillsd.system.paths import is_inside
from skillsd.system.windows_paths import join_untrusted_path
lazy from skillsd.catalog.plugins.agent_plugins import parse_portable_manifest
lazy from skillsd.format.values import to_list

#: The fields that a marketplace entry adds to a manifest, or conflicts in under `strict: false`.
_COMPONENT_FIELDS = ("commands", "agents", "skills", "hooks", "outputStyles", "themes")
#: The fields in which a marketplace entry overrides the manifest.
_OVERRIDDEN_FIELDS = ("displayName", "description", "defaultEnabled")
_PATHS = ((str,), "a path or a list of paths")
_PATHS_OR_OBJECTS = ((str, dict), "a path, an object, or a list of those")
_ITEM_TYPES: dict[str, tuple[tuple[type, ...], str]] = {
    **dict.fromkeys(("skills", "agents", "outputStyles", "workflows", "themes"), _PATHS),
    **dict.fromkeys(("commands", "hooks", "mcpServers", "lspServers"), _PATHS_OR_OBJECTS),
    "dependencies": ((str, dict), "a list of plugin names or objects"),
    "channels": ((dict,), "a list of objects"),
}
_VALUE_TYPES: dict[str, tuple[type, str]] = {
    "name": (str, "a string"),
    "defaultEnabled": (bool, "true or false"),
    "userConfig": (dict, "an object"),
}
_COMMAND_FIELDS = ("source", "content", "description", "argumentHint", "model")


class PluginDependency(NamedTuple):
    name: str
    #: Empty for the marketplace of the plugin that declares the dependency.
    marketplace: str = ""
    #: A semantic version range in npm's syntax, or empty for any version.
    version_range: str = ""


class PluginManifest(NamedTuple):
    """A validated manifest, combined with the plugin's marketplace entry."""

    #: The manifest file. It may not exist.
    path: str
    format: PluginFormat
    #: The namespace of the plugin's components.
    name: str
    #: The manifest's fields, or the entry's if there is no manifest.
    fields: JsonObject
    #: The marketplace entry, if it adds to a manifest.
    entry: JsonObject

    @property
    def version(self) -> str:
        return str(self.fields.get("version") or self.entry.get("version") or "")

    def get_display_field(self, key: str) -> Any:
        """Return the value of `key`, one of `_OVERRIDDEN_FIELDS`. The entry takes precedence."""
        return self.entry.get(key, self.fields.get(key))

    def list_values(self, key: str) -> list[Any]:
        """Return the manifest's items for the component field `key`, then the entry's."""
        return [
            item
            for fields in (self.fields, self.entry)
            if fields.get(key) is not None
            for item in to_list(fields[key])
        ]

    def list_mcp_bundles(self) -> list[str]:
        """Return the path or URL of each MCP bundle under `mcpServers`."""
        paths = filter_paths(self.fields.get("mcpServers"))
        return [path for path in paths if path.endswith(MCP_BUNDLE_SUFFIXES)]

    def list_dependencies(self) -> list[PluginDependency]:
        return list(dict.fromkeys(map(_parse_dependency, self.list_values("dependencies"))))


def _parse_dependency(value: str | JsonObject) -> PluginDependency:
    fields = {"name": value} if isinstance(value, str) else value
    name, _, marketplace = fields["name"].strip().partition("@")
    return PluginDependency(
        name, fields.get("marketplace") or marketplace, fields.get("version") or ""
    )


def has_manifest(reader: JsonReader, root: str) -> bool:
    """Return whether the directory `root` has a manifest in either format."""
    return reader.has_path(root, MANIFEST_PATH) or _has_root_manifest(reader, root)


def _has_root_manifest(reader: JsonReader, root: str) -> bool:
    """Return whether `root` has a `plugin.json` that is not the file of an unrelated program."""
    fields = reader.read_object_or_problem(os.path.join(root, PORTABLE_MANIFEST_PATH))
    if isinstance(fields, Problem):
        return True
    return (
        "agent-plugins.org" in str(fields["$schema"]) if "$schema" in fields else "name" in fields
    )


def load_manifest(
    reader: JsonReader, root: str, default_name: str, entry: JsonObject
) -> PluginManifest:
    """Return the manifest of the plugin in `root`, whose marketplace entry is `entry` or empty.

    Claude Code's manifest takes precedence over a root `plugin.json`. Raises `PluginLoadError`.
    """
    path = os.path.join(root, MANIFEST_PATH)
    if not reader.has_path(path) and _has_root_manifest(reader, root):
        path = os.path.join(root, PORTABLE_MANIFEST_PATH)
    fields = reader.read_object_or_problem(path)
    if isinstance(fields, Problem):
        message = f"The manifest of plugin `{default_name}` is invalid. {fields.message}"
        raise PluginLoadError(fields._replace(message=message))
    is_portable = path == os.path.join(root, PORTABLE_MANIFEST_PATH) and "$schema" in fields
    if is_portable:
        fields = parse_portable_manifest(reader, path, fields, default_name)
        entry = {key: entry[key] for key in entry.keys() - _COMPONENT_FIELDS}
    for values in (fields, entry):
        if defect := _find_field_defect(values):
            key, message = defect
            message = f"Plugin `{default_name}` is not loaded: `{key}` {message}."
            raise PluginLoadError(locate_problem(path, key, message))
    conflicting_keys = [key for key in _COMPONENT_FIELDS if key in entry]
    if fields and conflicting_keys and entry.get("strict") is False:
        message = (
            f"Plugin `{default_name}` has conflicting manifests: its marketplace entry sets "
            f"`strict: false` and `{conflicting_keys[0]}`, but the plugin has a manifest. "
            "Remove either one."
        )
        raise PluginLoadError(Problem(path, message))
    name = re.sub(r"[^\w.-]", "-", (fields.get("name") or default_name).strip())
    if not fields:
        fields, entry = entry, {}
    return PluginManifest(
        path, "agent-plugins" if is_portable else "claude-code", name, fields, entry
    )


def _find_field_defect(fields: JsonObject) -> tuple[str, str] | None:
    """Return the key of the first field that has the wrong structure, and a description."""
    for key, value in fields.items():
        if value is None:
            continue
        if key in _VALUE_TYPES and not isinstance(value, _VALUE_TYPES[key][0]):
            return key, f"must be {_VALUE_TYPES[key][1]}; got {value!r:.60}"
        if key in _ITEM_TYPES:
            item_types, description = _ITEM_TYPES[key]
            if not all(isinstance(item, item_types) for item in to_list(value)):
                return key, f"must be {description}; got {value!r:.60}"
    for dependency in filter_objects(fields.get("dependencies")):
        values = [dependency.get(key, "") for key in ("name", "marketplace", "version")]
        if not is_string_list(values) or not values[0]:
            return "dependencies", f"needs a `name`, and strings as values; got {dependency!r:.60}"
    for commands in filter_objects(fields.get("commands")):
        for name, command in commands.items():
            if not _is_valid_command(command):
                return name, "in `commands` needs exactly one of the strings `source` and `content`"
    for name, option in (fields.get("userConfig") or {}).items():
        if not (name.isascii() and name.isidentifier() and isinstance(option, dict)):
            return name, "in `userConfig` must be an identifier, with an object as its value"
    return None


def _is_valid_command(command: object) -> bool:
    return (
        isinstance(command, dict)
        and ("source" in command) != ("content" in command)
        and is_string_list([command.get(key, "") for key in _COMMAND_FIELDS])
        and is_string_list(command.get("allowedTools", []))
    )


def resolve_component_paths(
    reader: JsonReader, manifest: PluginManifest, root: str, key: str, values: list[Any]
) -> list[str]:
    """Return the absolute form of the paths among `values`, which the field `key` declares.

    Records a problem for a missing path. Raises `PluginLoadError` for a path outside `root`.
    """
    paths = []
    for raw_path in filter_paths(values):
        paths.append(path := os.path.normpath(join_untrusted_path(root, raw_path)))
        if not is_inside(os.path.realpath(path), os.path.realpath(root)):
            message = (
                f"`{key}` path `{raw_path}` is outside the plugin directory, so plugin "
                f"`{manifest.name}` is not loaded. Use a path inside the plugin directory."
            )
            raise PluginLoadError(locate_problem(manifest.path, raw_path, message))
        if not reader.has_path(path):
            message = f"`{key}` path `{raw_path}` does not exist. Correct or remove it."
            reader.report_problem(manifest.path, raw_path, message)
    return paths

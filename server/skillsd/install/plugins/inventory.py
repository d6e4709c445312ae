"""Determines what a plugin's files provide and run, with the parser that loads the plugin."""

import json
import os
import re
from collections.abc import Iterator
from typing import NamedTuple

from skillsd.bundle.audit import BundleAudit, BundleChanges, build_changes, scan_bundle_files
from skillsd.bundle.capabilities import (
    Capabilities,
    describe_hooks,
    extract_file_capabilities,
    parse_nested_documents,
)
from skillsd.bundle.files import Bundle
from skillsd.catalog.plugins.components import PluginComponents, load_components
from skillsd.catalog.plugins.layout import RECORD_PATH
from skillsd.catalog.plugins.manifest import load_manifest
from skillsd.catalog.plugins.reader import JsonReader, PluginLoadError, get_object
from skillsd.catalog.skill import Plugin
from skillsd.errors import ErrorCode, Problem, SkillsdError
from skillsd.format.document import Document, parse_document, parse_document_bytes
from skillsd.format.names import is_skill_file_name
from skillsd.system.files import FileDependencies
from skillsd.system.json_store import JsonObject, parse_object
from skillsd.system.paths import make_relative_posix_path

#: A directory that cannot exist, so that no file on disk affects the result.
_ROOT = os.path.abspath(os.path.join(os.devnull, "plugin"))
#: Components that only Claude Code's own installation of a plugin can use, by manifest field.
_UNUSED_COMPONENT_PATHS = {
    "lspServers": ".lsp.json",
    "outputStyles": "output-styles",
    "workflows": "workflows",
    "themes": "themes",
    "monitors": "monitors/monitors.json",
    "channels": None,
}
_CLIENT_PATH_PATTERN = re.compile(r"\.(?:claude|agents)/", re.IGNORECASE)
_NODE_LOCK_FILES = ("bun.lock", "npm-shrinkwrap.json", "package-lock.json")


class _BundleReader(JsonReader):
    """A `JsonReader` of files that are held in memory, as if they were in `_ROOT`."""

    def __init__(self, files: Bundle) -> None:
        super().__init__(FileDependencies())
        self._files = files

    def read_object_or_problem(self, path: str) -> JsonObject | Problem:
        file = self._files.get(make_relative_posix_path(path, _ROOT))
        return parse_object(file.data, path) if file else {}

    def has_path(self, *parts: str) -> bool:
        path = make_relative_posix_path(os.path.join(*parts), _ROOT)
        return path in self._files or any(_iter_paths_under(self._files, path))


class PluginInventory(NamedTuple):
    components: PluginComponents
    #: The skills, commands and agents, by path.
    documents: dict[str, Document]
    capabilities: Capabilities
    #: What the user should know about the plugin, other than its capabilities.
    notes: tuple[str, ...]


def _iter_paths_under(files: Bundle, directory: str) -> Iterator[str]:
    prefix = "" if directory in ("", ".") else f"{directory}/"
    return (path for path in files if path.startswith(prefix) or path == directory)


def _remove_root(text: object) -> str:
    return str(text).replace(_ROOT + os.sep, "")


def build_inventory(name: str, files: Bundle) -> PluginInventory:
    """Return the inventory of the plugin `name`. Raise `invalid-plugin` if it would not load."""
    reader = _BundleReader(files)
    entry = get_object(reader.read_object(_ROOT, RECORD_PATH), "entry")
    try:
        manifest = load_manifest(reader, _ROOT, name, entry)
        plugin = Plugin(manifest.name, name, _ROOT, "${PLUGIN_DATA}", format=manifest.format)
        components = load_components(reader, plugin, manifest, {})
    except PluginLoadError as error:
        message = f"{_remove_root(error.problem.path)}: {_remove_root(error.problem.message)}"
        raise SkillsdError(ErrorCode.INVALID_PLUGIN, message) from None
    # A client loads the skills of a nested `.claude` directory once a file beside it is read.
    nested_files = {path: file for path, file in files.items() if _CLIENT_PATH_PATTERN.search(path)}
    documents = parse_nested_documents(nested_files) | dict(_iter_documents(components, files))
    capabilities = extract_file_capabilities(files, parse_document(""), documents)
    capabilities = capabilities._replace(
        hooks=(*_describe_hooks(components), *capabilities.hooks),
        commands=(*_describe_programs(components, files), *capabilities.commands),
    )
    notes = [
        *_iter_notes(reader, components, files),
        *(
            f"problem: {_remove_root(path)}: {_remove_root(text)}"
            for path, text, _ in reader.problems
        ),
    ]
    return PluginInventory(components, documents, capabilities, tuple(notes))


def _iter_documents(components: PluginComponents, files: Bundle) -> Iterator[tuple[str, Document]]:
    """Yield every file that may load as a skill, command or agent, with its path."""
    is_command_by_directory = [
        *((path, True) for path in components.plugin.agent_paths),
        *(
            (location.path, location.content_kind == "commands")
            for location in components.locations
            if location.command is None
        ),
    ]
    paths = {
        path
        for directory, is_command in is_command_by_directory
        for path in _iter_paths_under(files, make_relative_posix_path(directory, _ROOT))
        if (
            path.lower().endswith(".md")
            if is_command
            else is_skill_file_name(path.rpartition("/")[2])
        )
        or path == make_relative_posix_path(directory, _ROOT)
    }
    yield from ((path, parse_document_bytes(files[path].data)) for path in sorted(paths))
    for location in components.locations:
        if command := location.command:
            path = make_relative_posix_path(location.path, _ROOT)
            data = files[path].data if path in files else b""
            document = (
                parse_document_bytes(data)
                if command.content is None
                else parse_document(command.content)
            )
            yield f"{path.partition('#')[0]}#{command.name}", command.apply_fields(document)


def _describe_hooks(components: PluginComponents) -> Iterator[str]:
    for _, value in components.hook_sources:
        yield from describe_hooks(value)
    for hook in components.portable_hooks:
        yield f"{hook.event}: {_remove_root(' '.join(hook.arguments))}"


def _describe_programs(components: PluginComponents, files: Bundle) -> Iterator[str]:
    """Yield each MCP server with its whole definition, and each program that joins `PATH`."""
    for server in components.mcp_servers:
        definition = json.dumps(server.config, ensure_ascii=False)
        yield f"MCP server {server.name}: {definition.replace(json.dumps(_ROOT)[1:-1], '.')}"
    if components.bin_directory:
        yield from (f"{path} is added to PATH" for path in _iter_paths_under(files, "bin"))


def _iter_notes(reader: JsonReader, components: PluginComponents, files: Bundle) -> Iterator[str]:
    manifest = components.manifest
    declared_fields = manifest.fields | manifest.entry | get_object(manifest.fields, "experimental")
    if unused_fields := [
        field
        for field, path in _UNUSED_COMPONENT_PATHS.items()
        if declared_fields.get(field) or (path and reader.has_path(_ROOT, path))
    ]:
        yield f"not used by skillsd: {', '.join(unused_fields)}"
    for option in components.options.values():
        if option.schema.get("required") and option.value is None:
            yield f"requires a value: run `skillsd plugin configure {manifest.name} {option.key}`"
    if any(name in files for name in _NODE_LOCK_FILES) and get_object(
        reader.read_object(_ROOT, "package.json"), "dependencies"
    ):
        yield "has Node.js packages, which are not installed: see `npm ci --ignore-scripts`"


def audit_inventory(inventory: PluginInventory, files: Bundle | None) -> BundleAudit:
    """Scan `files` if provided, and return the findings with the inventory's capabilities."""
    findings = (
        scan_bundle_files(files, inventory.documents, inventory.capabilities) if files else []
    )
    return BundleAudit(parse_document(""), findings, inventory.capabilities)


def audit_plugin(name: str, files: Bundle) -> BundleAudit:
    """Validate and scan the files of the plugin `name`."""
    return audit_inventory(build_inventory(name, files), files)


def compare_plugins(
    name: str, old_files: Bundle, new_files: Bundle, audit: BundleAudit
) -> BundleChanges:
    """Return the changes from `old_files` to `new_files`, whose audit is `audit`."""
    try:
        old_inventory = build_inventory(name, old_files)
    except SkillsdError:
        old_inventory = build_inventory(name, {})
    old_documents = old_inventory.documents
    opened_to_model = any(
        document.metadata.model_invocable and not old_documents[path].metadata.model_invocable
        for path, document in build_inventory(name, new_files).documents.items()
        if path in old_documents
    )
    return build_changes(
        old_files, new_files, old_inventory.capabilities, audit.capabilities, opened_to_model
    )

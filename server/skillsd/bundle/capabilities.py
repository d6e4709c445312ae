"""Extraction of a skill's capabilities in skillsd or Claude Code: grants and executable content."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from skillsd.bundle.files import PLUGIN_MANIFEST_PATH, Bundle, is_script
from skillsd.format.document import Document, parse_document
from skillsd.format.frontmatter import Entry
from skillsd.format.values import split_list
from skillsd.system.files import is_binary_data
lazy from skillsd.format.hooks import parse_hooks

_PLUGIN_NOTICE = "Claude Code loads this directory as a plugin, with its hooks, servers and agents"
_DEFINITION_PATTERN = r"(?:skills/(?:.*/)?skill|(?:commands|agents)/.*)\.md"
_NESTED_DEFINITION_PATTERN = re.compile(
    rf"(?:.*/)?\.(?:claude|agents)/{_DEFINITION_PATTERN}", re.IGNORECASE
)
_PLUGIN_DEFINITION_PATTERN = re.compile(_DEFINITION_PATTERN, re.IGNORECASE)
_MANIFEST_KEY_BY_PLUGIN_FILE = {
    "hooks/hooks.json": "hooks",
    ".mcp.json": "mcpServers",
    ".lsp.json": "lspServers",
}


class Capabilities(NamedTuple):
    """The permissions and executable content of a skill, with the most privileged kind first."""

    #: The `allowed-tools` rules, which apply without an approval prompt.
    grants: tuple[str, ...] = ()
    hooks: tuple[str, ...] = ()
    commands: tuple[str, ...] = ()
    scripts: tuple[str, ...] = ()
    binaries: tuple[str, ...] = ()

    def subtract(self, other: Capabilities) -> Capabilities:
        """Return the capabilities that are not in `other`."""
        pairs = zip(self, map(set, other), strict=True)
        return Capabilities(
            *(
                tuple(item for item in items if item not in other_items)
                for items, other_items in pairs
            )
        )


def parse_nested_documents(files: Bundle) -> dict[str, Document]:
    """Parse the skills, commands and agents that a host may load from `files`, by path."""
    is_plugin = any(path.lower() == PLUGIN_MANIFEST_PATH for path in files)
    return {
        path: parse_document(files[path].data.decode(errors="replace"))
        for path in sorted(files)
        if _NESTED_DEFINITION_PATTERN.fullmatch(path)
        or (is_plugin and _PLUGIN_DEFINITION_PATTERN.fullmatch(path))
    }


def extract_capabilities(
    files: Bundle, document: Document, nested_documents: Mapping[str, Document]
) -> Capabilities:
    """Return the capabilities of `files`, given its SKILL.md `document` and `nested_documents`."""
    capabilities = extract_file_capabilities(files, document, nested_documents)
    return capabilities._replace(hooks=(*capabilities.hooks, *_describe_plugin_components(files)))


def extract_file_capabilities(
    files: Bundle, document: Document, nested_documents: Mapping[str, Document]
) -> Capabilities:
    """Return the scripts and binaries of `files`, and what the documents declare."""
    binaries = {path for path, file in files.items() if is_binary_data(file.data)}
    scripts = {path for path, file in files.items() if is_script(path, file)} - binaries
    grants, hooks, commands = _extract_declared_capabilities(document)
    for path, nested_document in nested_documents.items():
        for items, nested_items in zip(
            (grants, hooks, commands), _extract_declared_capabilities(nested_document), strict=True
        ):
            items.extend(f"{path}: {item}" for item in nested_items)
    return Capabilities(*map(tuple, (grants, hooks, commands, sorted(scripts), sorted(binaries))))


def _extract_declared_capabilities(document: Document) -> tuple[list[str], list[str], list[str]]:
    """Return the grants, hooks and commands that `document` declares."""
    grants = (
        grant
        for entry in _iter_field_entries(document, "allowed-tools")
        for item in (entry.value if isinstance(entry.value, list) else [entry.value])
        if isinstance(item, str)
        for grant in split_list(item, on_spaces=True)
    )
    hooks = (
        hook
        for entry in _iter_field_entries(document, "hooks")
        for hook in describe_hooks(entry.value)
    )
    commands: list[str] = []
    if document.has_command_marker:
        body = document.body
        commands += (command.source for command in body.commands)
        commands += (document.text[start + 2 : end - 1] for start, end in body.quoted_commands)
    return list(dict.fromkeys(grants)), list(hooks), commands


def _iter_field_entries(document: Document, field: str) -> Iterator[Entry]:
    """Yield every entry of `document` for `field`.

    Hosts differ on which entry applies if a key is duplicated or is also set through an alias.
    """
    return (entry for entry in document.entries if entry.field and entry.field.name == field)


def describe_hooks(value: object) -> Iterator[str]:
    """Yield `event: text` for each of the `texts` of every hook in `value`, of any hook type."""
    for hook in parse_hooks(value):
        yield from (f"{hook.raw_event}: {text}" for text in hook.texts)


def _describe_plugin_components(files: Bundle) -> Iterator[str]:
    """Yield descriptions of the hooks and servers that the plugin manifest in `files` starts."""
    data_by_path = {path.lower(): file.data for path, file in files.items()}
    if PLUGIN_MANIFEST_PATH not in data_by_path:
        return
    yield f"{PLUGIN_MANIFEST_PATH}: {_PLUGIN_NOTICE}"
    manifest = _parse_json_or_text(data_by_path[PLUGIN_MANIFEST_PATH])
    for default_path, key in _MANIFEST_KEY_BY_PLUGIN_FILE.items():
        configured = manifest.get(key, []) if isinstance(manifest, dict) else []
        for item in (default_path, *(configured if isinstance(configured, list) else [configured])):
            if not isinstance(item, str):
                yield f"{key}: {json.dumps(item, ensure_ascii=False)}"
            elif data := data_by_path.get(item.lower().removeprefix("./")):
                yield f"{item}: {json.dumps(_parse_json_or_text(data), ensure_ascii=False)}"


def _parse_json_or_text(data: bytes) -> object:
    """Parse `data` as JSON, or return it as text if it is not valid JSON."""
    try:
        return json.loads(data)
    except ValueError, RecursionError:
        return data.decode(errors="replace")

"""Opens a source as a marketplace. A source that is one plugin is a marketplace of one entry."""

import os
import posixpath
from collections import deque
from typing import NamedTuple

from skillsd.catalog.plugins.origins import get_claude_plugins_directory
from skillsd.catalog.plugins.reader import JsonReader, filter_objects, get_object
from skillsd.errors import ErrorCode, Problem, SkillsdError
from skillsd.format.names import is_skill_file_name
from skillsd.install.plugins.trees import JSON_SIZE_LIMIT, SourceTree, open_source_tree
from skillsd.install.sources.fetcher import Fetcher
from skillsd.install.sources.specifier import (
    DirectorySource,
    GitSource,
    Source,
    WebSource,
    parse_source,
)
from skillsd.settings.layers import Settings
from skillsd.spelling import format_suggestion
from skillsd.system.files import FileDependencies
from skillsd.system.json_store import JsonObject, parse_object
from skillsd.system.walk import EXCLUDED_DIRECTORY_NAMES
lazy from skillsd.install.sources.url import download_file

_MARKETPLACE_PATH = ".claude-plugin/marketplace.json"
_MANIFEST_PATHS = (".claude-plugin/plugin.json", "plugin.json")
_COMPONENT_NAMES = frozenset({"skills", "commands", "agents", "hooks", ".mcp.json"})
_SEARCH_DEPTH = 3
_GITHUB_URL_PREFIX = "https://github.com/"


class Marketplace(NamedTuple):
    #: Empty if the source has no marketplace file.
    name: str
    source: Source
    #: None if only the marketplace file was downloaded.
    tree: SourceTree | None
    document: JsonObject
    entries: dict[str, JsonObject]

    def find_entry(self, name: str) -> JsonObject | None:
        """Return the entry `name`, or the one that `renames` leads to."""
        renames = get_object(self.document, "renames")
        for _ in range(len(renames)):
            if name in self.entries or not isinstance(renames.get(name), str):
                break
            name = renames[name]
        return self.entries.get(name)

    def require_entry(self, name: str) -> JsonObject:
        if entry := self.find_entry(name):
            return entry
        hint = format_suggestion(name, self.entries) or " Omit the name to list its plugins."
        message = f"{self.source} has no plugin named `{name[:100]}`.{hint}"
        raise SkillsdError(ErrorCode.UNKNOWN_PLUGIN, message)


def open_marketplace(source: Source, fetcher: Fetcher) -> Marketplace:
    """Return the plugins that `source` lists, is or contains."""
    tree = None
    if isinstance(source, WebSource) and source.url.partition("?")[0].endswith(".json"):
        fetcher.report_progress(f"Fetching {source}", "")
        data: bytes | None = download_file(source.url, JSON_SIZE_LIMIT).data
    else:
        tree = open_source_tree(source, fetcher)
        data = tree.read_json_file(_MARKETPLACE_PATH)
    if tree and data is None:
        entries = _discover_plugins(tree, source)
        return Marketplace("", source, tree, {}, entries)
    document = parse_object(data or b"", f"The marketplace file of {source}")
    if isinstance(document, Problem):
        raise SkillsdError(ErrorCode.INVALID_PLUGIN, str(document))
    entries = {}
    for entry in filter_objects(document.get("plugins")):
        if isinstance(entry.get("name"), str):
            entries.setdefault(entry["name"], entry)
    if not entries:
        message = f"The marketplace file of {source} has no entry with a `name` under `plugins`."
        raise SkillsdError(ErrorCode.INVALID_PLUGIN, message)
    return Marketplace(str(document.get("name") or ""), source, tree, document, entries)


def _discover_plugins(tree: SourceTree, source: Source) -> dict[str, JsonObject]:
    """Return an entry for the root of `tree` if it is a plugin, or else for each plugin below."""
    entries: dict[str, JsonObject] = {}
    queue = deque([("", 0)])
    while queue:
        directory, depth = queue.popleft()
        if name := _read_plugin_name(tree, directory):
            entries.setdefault(name, {"name": name, "source": f"./{directory}"})
        elif depth < _SEARCH_DEPTH:
            queue.extend(
                (posixpath.join(directory, child_name), depth + 1)
                for child_name, child in sorted(tree.list_entries(directory).items())
                if child.kind == "folder"
                and child_name not in EXCLUDED_DIRECTORY_NAMES
                and child_name not in _COMPONENT_NAMES
                and not child_name.startswith((".", "test"))
            )
    names = tree.list_entries("")
    if not entries and (
        not _COMPONENT_NAMES.isdisjoint(names) or any(map(is_skill_file_name, names))
    ):
        entries[tree.name] = {"name": tree.name, "source": "./"}
    if not entries:
        message = (
            f"{source} has no marketplace, plugin manifest or plugin components. "
            "To install its skills, use `skillsd install`."
        )
        raise SkillsdError(ErrorCode.INVALID_PLUGIN, message)
    return entries


def _read_plugin_name(tree: SourceTree, directory: str) -> str | None:
    """Return the name of the plugin in `directory`, or None if it has no manifest."""
    for path in _MANIFEST_PATHS:
        if (data := tree.read_json_file(posixpath.join(directory, path))) is not None:
            manifest = parse_object(data, path)
            name = None if isinstance(manifest, Problem) else manifest.get("name")
            return (
                name
                if name and isinstance(name, str)
                else posixpath.basename(directory) or tree.name
            )
    return None


def normalize_marketplace_source(source: Source) -> Source:
    """Return the root directory if `source` names a manifest or marketplace file in it."""
    for path in (_MARKETPLACE_PATH, *_MANIFEST_PATHS, ".claude-plugin"):
        if isinstance(source, GitSource) and f"/{source.subpath}".endswith(f"/{path}"):
            return source._replace(subpath=source.subpath.removesuffix(path).rstrip("/"))
        suffix = os.sep + os.path.normpath(path)
        if isinstance(source, DirectorySource) and source.path.endswith(suffix):
            return DirectorySource(source.path.removesuffix(suffix))
    return source


def format_policy_source(source: Source) -> JsonObject:
    """Return `source` as `strictKnownMarketplaces` and `blockedMarketplaces` spell it."""
    if isinstance(source, DirectorySource):
        return {"source": "directory", "path": source.path}
    if not isinstance(source, GitSource):
        return {"source": "url", "url": str(source)}
    url = str(WebSource(source.url))
    fields: JsonObject = {"source": "git", "url": url}
    if url.startswith(_GITHUB_URL_PREFIX):
        fields = {"source": "github", "repo": url[len(_GITHUB_URL_PREFIX) :].removesuffix(".git")}
    path = source.subpath and f"{source.subpath}/{_MARKETPLACE_PATH}"
    return fields | {key: value for key, value in (("ref", source.ref), ("path", path)) if value}


def find_known_marketplace(settings: Settings, name: str) -> Source | None:
    """Return the source of the marketplace `name` that Claude Code or trusted settings know."""
    reader = JsonReader(FileDependencies())
    known = reader.read_object(get_claude_plugins_directory(), "known_marketplaces.json")
    fields, base = get_object(get_object(known, name), "source"), settings.project.start
    for layer, declarations in settings.get_values("extraKnownMarketplaces"):
        if not layer.restrict_only and isinstance(declarations, dict):
            fields = get_object(get_object(declarations, name), "source") or fields
    kind, path = fields.get("source"), str(fields.get("path") or "")
    source: Source
    if kind in ("directory", "file") and path:
        source = DirectorySource(os.path.normpath(os.path.join(base, os.path.expanduser(path))))
    elif kind == "url":
        source = WebSource(str(fields.get("url")))
    elif kind in ("github", "git"):
        source = parse_git_source(fields.get("repo") or fields.get("url"), path, fields.get("ref"))
    else:
        return None
    return normalize_marketplace_source(source)


def parse_git_source(repository: object, subpath: object, ref: object) -> GitSource:
    """Return the source for `repository`, a git URL or `owner/repo`. Raises `invalid-source`."""
    if not all(isinstance(value, str) for value in (repository, subpath or "", ref or "")):
        message = "A git source needs `repo` or `url`, and strings as `path`, `ref` and `sha`."
        raise SkillsdError(ErrorCode.INVALID_SOURCE, message)
    prefix = "git+" if ":" in str(repository) else "git:"
    # The parser validates the ref and the subpath, which reach git's command line.
    suffix = parse_source(f"git:owner/repo/{subpath or ''}{f'@{ref}' if ref else ''}")
    source = parse_source(f"{prefix}{repository}")
    assert isinstance(source, GitSource) and isinstance(suffix, GitSource)
    return GitSource(source.url, suffix.subpath or source.subpath, suffix.ref or source.ref)

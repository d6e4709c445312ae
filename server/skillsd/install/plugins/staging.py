"""Stages plugins: reads, validates and scans their files, and builds their lock entries."""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from skillsd.bundle.files import BundleFile, compute_digest, validate_bundle
from skillsd.bundle.names import is_directory_name
from skillsd.catalog.plugins.layout import MCP_BUNDLES_PATH, RECORD_FORMAT_VERSION, RECORD_PATH
from skillsd.catalog.plugins.marketplace import resolve_relative_source
from skillsd.catalog.plugins.mcp_bundles import get_bundle_directory
from skillsd.errors import ErrorCode, SkillsdError
from skillsd.install.lockfile import LockEntry, PluginPin
from skillsd.install.plugins.entry_sources import EntryContent, EntryFetcher, get_source_type
from skillsd.install.plugins.inventory import (
    audit_inventory,
    audit_plugin,
    build_inventory,
    compare_plugins,
)
from skillsd.install.plugins.marketplace import Marketplace, format_policy_source
from skillsd.install.plugins.trees import collect_plugin_files
from skillsd.install.sources.file_selection import CollectedFiles
from skillsd.install.sources.specifier import remove_url_secrets
from skillsd.install.staging import StagedSkill
from skillsd.install.targets import InstallTarget
from skillsd.install.upstream import StagingResults
from skillsd.system.json_store import JsonObject

#: Called with a plugin's name and digest. False is only for content that will not be written.
type ScanPredicate = Callable[[str, str], bool]

_NAME_PATTERN = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]*")
#: The fields of a marketplace entry that affect how a plugin loads or is listed.
_RECORDED_FIELDS = """name displayName description version defaultEnabled strict dependencies skills
    commands agents hooks outputStyles themes mcpServers lspServers userConfig channels""".split()


class PluginRequest(NamedTuple):
    marketplace: Marketplace
    #: The marketplace's source, as the lock file records it.
    recorded_source: str
    entry: JsonObject
    version_ranges: Sequence[str] = ()
    #: The pin whose revision to fetch, instead of the latest.
    pin: PluginPin | None = None


def stage_plugins(
    target: InstallTarget,
    requests: Mapping[str, PluginRequest],
    entry_fetcher: EntryFetcher,
    needs_scan: ScanPredicate,
) -> StagingResults:
    """Stage each of `requests` under its key. A failure affects only its plugin."""
    results: StagingResults = {}
    contents: dict[str, EntryContent] = {}
    for name, request in requests.items():
        try:
            if not (_NAME_PATTERN.fullmatch(name) and is_directory_name(name)):
                message = (
                    f"Invalid plugin name {name[:100]!r}: use ASCII letters, digits, `.`, `_` and "
                    "`-`, and start with a letter or digit."
                )
                raise SkillsdError(ErrorCode.INVALID_NAME, message)
            contents[name] = entry_fetcher.open_entry(
                request.marketplace,
                request.entry,
                revision=request.pin.revision if request.pin else None,
                version_ranges=request.version_ranges,
            )
        except SkillsdError as error:
            results[name] = error
    all_files = collect_plugin_files(
        [content.tree for content in contents.values()], entry_fetcher.fetcher
    )
    for (name, content), files in zip(contents.items(), all_files, strict=True):
        entry_fetcher.fetcher.report_progress("Scanning", f"{len(results) + 1} of {len(requests)}")
        try:
            if isinstance(files, SkillsdError):
                raise files
            results[name] = _stage_plugin(
                target, name, requests[name], content, files, entry_fetcher, needs_scan
            )
        except SkillsdError as error:
            results[name] = error
    return {name: results[name] for name in requests}


def _stage_plugin(
    target: InstallTarget,
    name: str,
    request: PluginRequest,
    content: EntryContent,
    collected: CollectedFiles,
    entry_fetcher: EntryFetcher,
    needs_scan: ScanPredicate,
) -> StagedSkill:
    marketplace = request.marketplace
    entry = _reduce_entry(marketplace, request.entry)
    tag_version = request.pin.tag_version if request.pin else content.tag_version
    source_type = get_source_type(entry)
    record = {
        "version": RECORD_FORMAT_VERSION,
        # Without the revision, so that a new commit with the same files has the same digest.
        "entry": entry
        if source_type == "relative"
        else entry | {"source": {"source": source_type}},
        "source": format_policy_source(marketplace.source) if target.scope == "personal" else {},
        "tag_version": tag_version,
    }
    record_text = json.dumps(record, indent=2, sort_keys=True) + "\n"
    files = {
        path: file
        for path, file in collected.bundle.items()
        if path.partition("/")[0].casefold() not in (RECORD_PATH, MCP_BUNDLES_PATH)
    } | {RECORD_PATH: BundleFile(record_text.encode())}
    inventory = build_inventory(name, files)
    if references := inventory.components.manifest.list_mcp_bundles():
        for reference in references:
            directory = get_bundle_directory(reference)
            unpacked_files = entry_fetcher.unpack_mcp_bundle(marketplace, reference, files)
            files |= {f"{directory}/{path}": file for path, file in unpacked_files.items()}
        validate_bundle(files, is_plugin=True)
        inventory = build_inventory(name, files)
    manifest = inventory.components.manifest
    dependencies = {
        f"{item.name}@{item.marketplace}".removesuffix("@"): item.version_range
        for item in manifest.list_dependencies()
    }
    lock_entry = LockEntry(
        source=request.recorded_source,
        commit=marketplace.tree and marketplace.tree.commit,
        version=tag_version or manifest.version or None,
        digest=compute_digest(files),
        plugin=PluginPin(
            marketplace=marketplace.name,
            entry=entry,
            revision=content.revision,
            tag_version=tag_version,
            dependencies=dependencies,
            has_headers=not request.entry.keys().isdisjoint(("headers", "headersHelper")),
        ),
    )
    return StagedSkill(
        name,
        files,
        lock_entry,
        audit_inventory(inventory, files if needs_scan(name, lock_entry.digest) else None),
        collected.excluded_files,
        notes=inventory.notes,
        audit_files=partial(audit_plugin, name),
        compare_files=partial(compare_plugins, name),
    )


def _reduce_entry(marketplace: Marketplace, entry: JsonObject) -> JsonObject:
    """Return the fields of `entry` to record, with a normalized source that has no credentials."""
    source = entry["source"]
    if isinstance(source, dict):
        source = {
            key: remove_url_secrets(value) if "://" in str(value) and key != "command" else value
            for key, value in source.items()
        }
    else:
        path = resolve_relative_source(marketplace.document, source)
        source = "./" if path == "." else f"./{path}"
    return {key: entry[key] for key in _RECORDED_FIELDS if key in entry} | {"source": source}

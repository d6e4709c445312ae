"""Runs `check`. File rules are cached until a file changes; workspace rules run every time."""

import os
from collections.abc import Sequence
from typing import NamedTuple

from skillsd.catalog.locations import SearchPaths
from skillsd.catalog.workspace import Workspace
from skillsd.format.diagnostics import LocatedDiagnostic, locate_diagnostics
from skillsd.format.findings import FILE_LIMIT
from skillsd.format.metadata import SkillMetadata
from skillsd.format.names import CLIENT_DIRECTORY_NAMES
from skillsd.lint.cache_entry import (
    AnalysisInput,
    CacheEntry,
    Fingerprints,
    PlainTuple,
    make_cache_key,
)
from skillsd.lint.config import SeverityPolicy
from skillsd.lint.discovery import FileDiscovery
from skillsd.lint.file_summary import FileSummary
from skillsd.lint.rules.workspace import report_load_failure
from skillsd.lint.skill_roots import SourceFile
from skillsd.lint.workspace_engine import run_workspace_rules
from skillsd.system.cache import CacheFile
from skillsd.system.files import read_bytes, read_fingerprint
from skillsd.system.log import log_debug
lazy from skillsd.format.document import normalize_line_endings
lazy from skillsd.lint.file_analysis import analyze_files
lazy from skillsd.system.parallel import parallel_map

_FILE_RULE_PACKAGES = ("lint", "scanner", "catalog", "format")
_COMMAND_RULE_PACKAGES = ("credentials", "permissions", "render", "settings")


class CheckResult(NamedTuple):
    """The diagnostics of one `check` run, with the files and the policy that produced them."""

    #: Sorted by path and position.
    diagnostics: list[LocatedDiagnostic]
    sources: list[SourceFile]
    policy: SeverityPolicy
    #: Requested files that are not a skill, command or agent.
    unchecked_paths: list[str]


def check_paths(
    workspace: Workspace,
    paths: Sequence[str],
    *,
    ignore: Sequence[str] = (),
    targets: Sequence[str] = (),
) -> CheckResult:
    """Check the skill, command and agent files under `paths`, or under the start directory.

    `ignore` adds to the ignored rules of the settings, and `targets` replaces their targets.
    """
    search_paths = SearchPaths(workspace.start, workspace.dirs, workspace.plugin_dirs)
    policy = SeverityPolicy(search_paths.settings.config, ignore, targets)
    absolute_paths = list(
        dict.fromkeys(_make_absolute_path(path, workspace.start) for path in paths or ["."])
    )
    discovery = FileDiscovery(workspace, search_paths, absolute_paths, policy.exclude_patterns)
    rows: list[PlainTuple] = [
        LocatedDiagnostic(
            path,
            line or 1,
            1,
            line or 1,
            1,
            report_load_failure.name,
            report_load_failure.severity,
            message,
        )
        for path, message, line in discovery.problems
    ]
    # A list of files, such as a commit hook passes, rarely repeats, so it is not cached.
    should_cache = all(map(os.path.isdir, absolute_paths))
    cache_key = os.pathsep.join(absolute_paths)
    cache_file = (
        CacheFile("check", cache_key, _FILE_RULE_PACKAGES + _COMMAND_RULE_PACKAGES)
        if should_cache
        else None
    )
    rows += _collect_diagnostics(discovery.sources, cache_file)
    diagnostics = [
        LocatedDiagnostic(path, line, column, end_line, end_column, rule, severity, *details)
        for path, line, column, end_line, end_column, rule, rule_severity, *details in sorted(rows)
        if (severity := policy.resolve_severity(rule, rule_severity))
    ]
    return CheckResult(
        diagnostics, discovery.sources, policy, list(discovery.iter_unchecked_paths())
    )


def _make_absolute_path(path: str, start: str) -> str:
    """Return `path` in the catalog's form: absolute, with the project path's links resolved."""
    path = os.path.normpath(os.path.join(start, path))
    return path if path.startswith(start + os.sep) else _resolve_project_prefix(path)


def _resolve_project_prefix(path: str) -> str:
    """Resolve the symbolic links in `path` up to its client directory, if it has one."""
    for name in CLIENT_DIRECTORY_NAMES:
        prefix, separator, suffix = path.partition(f"{os.sep}{name}{os.sep}")
        if separator:
            return os.path.realpath(prefix or os.sep).rstrip(os.sep) + separator + suffix
    directory, name = os.path.split(path)
    return (
        os.path.realpath(path)
        if os.path.isdir(path)
        else os.path.join(os.path.realpath(directory), name)
    )


def _collect_diagnostics(
    sources: list[SourceFile], cache_file: CacheFile | None
) -> list[PlainTuple]:
    """Return the fields of each `LocatedDiagnostic` in `sources`, and update `cache_file`."""
    cached_entries = (cache_file and cache_file.load_value()) or {}
    entries, stale_sources = {}, []
    for source in sources:
        path = source.skill.path
        entry = CacheEntry._make(cached_entries[path]) if path in cached_entries else None
        if entry and entry.key == make_cache_key(source) and _is_cache_current(entry.fingerprints):
            entries[path] = entry
        else:
            stale_sources.append(source)
    log_debug("check.cache", hit_count=len(entries), miss_count=len(stale_sources))
    if stale_sources:
        inputs = [AnalysisInput(skill, kind) for skill, kind, _ in stale_sources]
        new_entries = parallel_map(analyze_files, inputs, min_chunk_size=100, chunks_per_process=16)
        for source, entry in zip(stale_sources, new_entries, strict=True):
            entries[source.skill.path] = entry
    # This fills the memo behind `Skill.metadata` with the value that it would compute. Otherwise
    # the workspace rules would parse every file a second time.
    for skill, _, _ in sources:
        skill.cached_metadata = SkillMetadata._make(entries[skill.path].metadata)
    has_changed = bool(stale_sources) or len(entries) != len(cached_entries)
    rows: list[PlainTuple] = []
    for skill, _, context in sources:
        entry = entries[skill.path]
        diagnostics = run_workspace_rules(FileSummary._make(entry.summary), skill, context)
        if diagnostics or entry.workspace_results:
            results = [
                (span, rule, severity, message, fix and fix.title)
                for span, rule, severity, message, fix in diagnostics
            ]
            if results != entry.workspace_results:
                located = locate_diagnostics(
                    skill.path, _read_normalized_text(skill.real_path), diagnostics
                )
                entries[skill.path] = entry = entry._replace(
                    workspace_results=results, workspace_diagnostics=list(map(tuple, located))
                )
                has_changed = True
        rows += entry.file_diagnostics
        rows += entry.workspace_diagnostics
    if cache_file and has_changed:
        cache_file.save_value({path: tuple(entry) for path, entry in entries.items()})
    return rows


def _is_cache_current(fingerprints: Fingerprints) -> bool:
    """Return whether every path in `fingerprints` still has its recorded fingerprint."""
    for path, fingerprint in fingerprints:  # noqa: SIM110 (a generator costs as much as `stat`)
        if read_fingerprint(path) != fingerprint:
            return False
    return True


def _read_normalized_text(path: str) -> str:
    """Return the text of `path` with LF line endings and no BOM, or "" if it is unreadable."""
    try:
        return normalize_line_endings(
            read_bytes(path, FILE_LIMIT).decode(errors="replace").lstrip("\ufeff")
        )
    except OSError:
        return ""

"""Staging of skills: fetched, scanned and held in memory until they are installed."""

import os
from collections.abc import Callable, Mapping
from typing import NamedTuple

from skillsd.bundle.audit import BundleAudit, BundleChanges, audit_bundle, compare_bundles
from skillsd.bundle.files import Bundle, compute_digest, select_text_files
from skillsd.bundle.names import is_directory_name
from skillsd.errors import ErrorCode, SkillsdError
from skillsd.format.names import normalize_skill_name
from skillsd.install.lockfile import LockEntry
from skillsd.install.sources.candidates import choose_skill_name
from skillsd.install.sources.fetch_types import FetchResult, SkillDependencies
from skillsd.install.sources.specifier import (
    ArchiveSource,
    DirectorySource,
    Source,
)
from skillsd.install.targets import InstallTarget
from skillsd.system.paths import is_inside

type Auditor = Callable[[Bundle], BundleAudit]


class StagedSkill(NamedTuple):
    name: str
    files: Bundle
    entry: LockEntry
    audit: BundleAudit
    excluded_files: dict[str, str]
    dependencies: SkillDependencies = SkillDependencies()
    #: Whether the skill is installed only because another skill links to it.
    is_sibling: bool = False
    #: What the user should know before installing, other than findings and capabilities.
    notes: tuple[str, ...] = ()
    #: Validates and scans another version of `files`. A plugin has its own function.
    audit_files: Auditor = audit_bundle
    compare_files: Callable[[Bundle, Bundle, BundleAudit], BundleChanges] = compare_bundles
    #: Set by `install`. Unlike the source in `entry`, it keeps the credentials of a URL.
    source: Source | None = None

    def add_missing_files(self, reasons: Mapping[str, str]) -> StagedSkill:
        """Return a copy that also lacks each path in `reasons`."""
        missing_files = {**self.dependencies.missing_files, **reasons}
        return self._replace(dependencies=self.dependencies._replace(missing_files=missing_files))


def format_recorded_source(
    source: Source, target: InstallTarget, *, is_absolute_input: bool, with_root: bool = False
) -> str:
    """Return `source` as the lock file of `target` records it.

    A project records a local path as relative, so that it is valid in every clone, unless the user
    typed an absolute path outside the project. `with_root` also records the directory from which
    shared files were taken.
    """
    if not isinstance(source, DirectorySource | ArchiveSource):
        return str(source)
    base_directory = target.base_directory
    is_relative = target.scope == "project" and (
        not is_absolute_input or is_inside(source.path, base_directory)
    )

    def format_path(path: str) -> str:
        return os.path.relpath(path, base_directory).replace(os.sep, "/") if is_relative else path

    root = source.root if with_root and isinstance(source, DirectorySource) else None
    if root and root != source.path and is_inside(source.path, root):
        return DirectorySource(format_path(source.path), format_path(root)).format_with_root()
    return str(source._replace(path=format_path(source.path)))


def stage_fetch_result(
    fetch_result: FetchResult,
    source: str,
    *,
    text_only: bool,
    name: str | None = None,
    audit_files: Auditor = audit_bundle,
) -> StagedSkill:
    """Audit the files of `fetch_result`, and build their lock entry with `source`.

    `text_only` drops scripts and binaries. `name` overrides the skill's directory name.
    """
    files = select_text_files(fetch_result.files) if text_only else fetch_result.files
    dropped_files = dict.fromkeys(
        sorted(fetch_result.files.keys() - files.keys()), "not allowed in a text-only skill"
    )
    audit = audit_files(files)
    if name is None:
        name = fetch_result.directory_name
        name = name if fetch_result.version else choose_skill_name(audit.document, name)
    name = normalize_skill_name(name)
    if not is_directory_name(name):
        message = (
            f"{name[:100]!r} is not a valid skill directory name. Choose another name with --name."
        )
        raise SkillsdError(ErrorCode.INVALID_NAME, message)
    entry = LockEntry(
        source=source,
        commit=fetch_result.commit,
        version=fetch_result.version,
        registry=fetch_result.registry,
        digest=compute_digest(files),
        text_only=text_only,
        assembled=fetch_result.is_assembled,
    )
    excluded_files = fetch_result.excluded_files | dropped_files
    return StagedSkill(name, files, entry, audit, excluded_files, fetch_result.dependencies)

"""The outdated operation, which compares the lock file with its sources and changes nothing."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from skillsd.bundle.audit import BundleAudit
from skillsd.bundle.capabilities import Capabilities
from skillsd.bundle.files import Bundle, parse_skill_document
from skillsd.errors import SkillsdError
from skillsd.install.lockfile import LockEntry, read_lock_file
from skillsd.install.sources.fetcher import Fetcher
from skillsd.install.sources.specifier import parse_source
from skillsd.install.staging import StagedSkill
from skillsd.install.targets import InstallTarget
from skillsd.install.updater import fetch_upstream_state
from skillsd.install.version_ranges import VersionResolver, get_version, is_version

OutdatedStatus = Literal["outdated", "pinned", "moved", "removed-upstream", "available", "failed"]


@dataclass(frozen=True)
class OutdatedSkill:
    """One difference between `skillsd.lock` and a source. A revision is a version, tag or hash."""

    name: str
    #: `pinned` means that only a version outside the skill's range, or after its tag, is newer.
    status: OutdatedStatus
    #: The specifier that `update` would fetch, or that installs an `available` skill.
    source: str
    #: The locked revision.
    current: str | None = None
    #: The revision that `update` would install.
    update: str | None = None
    #: The highest version, if `update` would not reach it.
    latest: str | None = None
    #: The reason for the status `failed`.
    error: SkillsdError | None = None

    def to_json(self) -> dict[str, Any]:
        """Return one element of the `skills` array that `skillsd outdated --json` prints."""
        error = self.error and {"code": self.error.code, "message": self.error.message}
        return vars(self) | {"error": error}


def list_outdated_skills(
    target: InstallTarget, names: Sequence[str], fetcher: Fetcher
) -> list[OutdatedSkill]:
    """Return the differences for the skills in `names`, or for all, sorted by name.

    The install lock is not taken, so that a background check never delays an install.
    """
    lock_file, versions = read_lock_file(target.lock_path), VersionResolver(fetcher.registries)
    upstream = fetch_upstream_state(
        target, lock_file, names, fetcher, versions, _parse_without_scan
    )
    entries = lock_file.skills
    rows = [
        row
        for name, result in upstream.skills.items()
        if (
            row := _compare_skill(
                name, entries[name], result, name in upstream.moved_names, versions
            )
        )
    ]
    rows += [
        OutdatedSkill(
            name, "removed-upstream", entries[name].source, _format_revision(entries[name])
        )
        for name in upstream.removed_names
    ]
    rows += [OutdatedSkill(skill.name, "available", skill.source) for skill in upstream.new_skills]
    rows += [
        OutdatedSkill(source, "failed", source, error=error)
        for source, error in upstream.errors.items()
    ]
    return sorted(rows, key=lambda row: row.name)


def _parse_without_scan(files: Bundle) -> BundleAudit:
    """Validate `files` but skip the scan, which is most of the work, since nothing is installed."""
    return BundleAudit(parse_skill_document(files), [], Capabilities())


def _compare_skill(
    name: str,
    entry: LockEntry,
    result: StagedSkill | SkillsdError,
    is_moved: bool,
    versions: VersionResolver,
) -> OutdatedSkill | None:
    """Return how the source's `result` differs from `entry`, or None if the skill is current."""
    try:
        if isinstance(result, SkillsdError):
            raise result
        current, new_entry = _format_revision(entry), result.entry
        source = parse_source(new_entry.source)
        if entry.version_range:
            source = versions.resolve_range(source, entry.version_range, entry.registry)
        latest = versions.find_newer_version(source, entry.registry)
    except SkillsdError as error:
        return OutdatedSkill(name, "failed", entry.source, error=error)
    if new_entry == entry:
        return (
            OutdatedSkill(name, "pinned", entry.source, current, None, latest) if latest else None
        )
    update = _format_revision(new_entry, entry)
    status: OutdatedStatus = "moved" if is_moved else "outdated"
    return OutdatedSkill(name, status, new_entry.source, current, update, latest)


def _format_revision(entry: LockEntry, previous_entry: LockEntry | None = None) -> str:
    """Return the version or version tag of `entry`, or else the start of its commit or digest.

    A ref that `previous_entry` has too is a branch or has moved, and so identifies nothing.
    """
    ref = get_version(parse_source(entry.source)) or ""
    is_same_ref = previous_entry and previous_entry.source == entry.source
    if (entry.version_range or is_version(ref)) and not is_same_ref:
        return ref
    return entry.version or (entry.commit or entry.digest.removeprefix("sha256:"))[:12]

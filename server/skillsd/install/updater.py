"""The update operation, which moves installed skills to what their sources have now."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from skillsd.bundle.audit import audit_bundle
from skillsd.bundle.files import Bundle
from skillsd.errors import ErrorCode, SkillsdError
from skillsd.install import subscriptions
from skillsd.install.installed_state import InstalledState
from skillsd.install.lock_lookup import select_lock_entries
from skillsd.install.lockfile import LockEntry, LockFile
from skillsd.install.new_siblings import install_new_siblings
from skillsd.install.planning import apply_staged_skills
from skillsd.install.policy import InstallPolicy
from skillsd.install.result import InstallResult
from skillsd.install.sources.fetcher import Fetcher
from skillsd.install.staging import Auditor, StagedSkill
from skillsd.install.targets import InstallTarget
from skillsd.install.transaction import InstallTransaction, open_install_transaction
from skillsd.install.upstream import (
    LockedStager,
    StagingResults,
    list_candidates,
    stage_latest_skills,
    stage_locked_skills,
)
from skillsd.install.version_ranges import VersionResolver
lazy from skillsd.install.merge import (
    MergedSkill,
    count_different_lines,
    make_merge_error,
    merge_skill,
)

# A directory may also have been replaced with a link to its new location.
_ABSENT_SKILL_CODES = (ErrorCode.NO_SKILL, ErrorCode.SOURCE_UNAVAILABLE, ErrorCode.UNSAFE_LINK)


class UpstreamState(NamedTuple):
    """What the sources of the selected skills have now."""

    #: Excludes `removed_names`.
    skills: StagingResults
    #: By subscribed source.
    changes: dict[str, subscriptions.SourceChanges]
    #: The subscribed sources that could not be listed, although their skills could be fetched.
    errors: dict[str, SkillsdError]
    moved_names: set[str]
    removed_names: list[str]
    new_skills: list[subscriptions.NewSkill]


def fetch_upstream_state(
    target: InstallTarget,
    lock_file: LockFile,
    names: Sequence[str],
    fetcher: Fetcher,
    versions: VersionResolver,
    audit_files: Auditor = audit_bundle,
) -> UpstreamState:
    """Fetch the skills in `names`, or all skills and the new ones of each subscribed source."""
    entries = select_lock_entries(target, lock_file, names)
    skills = stage_latest_skills(target, entries, fetcher, versions, audit_files)
    errors = {name: skill for name, skill in skills.items() if isinstance(skill, SkillsdError)}
    failed_names = {name for name, error in errors.items() if error.code in _ABSENT_SKILL_CODES}
    state = UpstreamState(skills, {}, {}, set(), [], [])
    for source, subscription in lock_file.subscriptions.items():
        members = subscriptions.list_members(source, subscription, entries)
        if not members or (names and failed_names.isdisjoint(members)):
            continue
        try:
            state.changes[source] = changes = subscriptions.find_source_changes(
                target, lock_file, source, failed_names, fetcher, versions
            )
        except SkillsdError as error:
            if errors.keys().isdisjoint(members):
                state.errors[source] = error
            continue
        # Without its digest, a moved skill gets a new entry even if its content is unchanged.
        moved_entries = {
            name: replace(entries[name], source=new_source, digest="")
            for name, new_source in changes.moved.items()
        }
        skills |= stage_latest_skills(target, moved_entries, fetcher, versions, audit_files)
        state.moved_names.update(changes.moved)
        state.removed_names.extend(name for name in changes.removed if skills.pop(name, None))
        failed_names -= {*changes.moved, *changes.removed}
        if not names:
            state.new_skills.extend(changes.added.values())
    return state


def update_skills(
    target: InstallTarget,
    names: Sequence[str],
    fetcher: Fetcher,
    policy: InstallPolicy,
    *,
    ignore_new: bool = False,
) -> list[InstallResult]:
    """Update the skills in `names`, or all if it is empty, and merge their local edits.

    With `ignore_new`, the skills that subscribed sources have gained are never reported again.
    """
    with open_install_transaction(target) as transaction:
        entries, versions = transaction.lock_entries, VersionResolver(fetcher.registries)
        upstream = fetch_upstream_state(target, transaction.lock_file, names, fetcher, versions)
        stage_locked = partial(stage_locked_skills, target, fetcher=fetcher)
        policy = policy._replace(merge=partial(merge_local_edits, transaction, stage_locked))
        candidates = list_candidates(transaction, upstream.skills)
        results = [
            result._replace(status="moved", previous_entry=entries[result.name])
            if result.name in upstream.moved_names and not result.error
            else result
            for result in apply_staged_skills(transaction, candidates, policy, "updated")
        ]
        stage_latest = partial(stage_latest_skills, target, fetcher=fetcher, versions=versions)
        results = install_new_siblings(transaction, results, stage_latest, policy)
        installed_names = {result.name for result in results if result.status == "installed"}
        if not policy.dry_run:
            subscriptions.record_source_changes(
                transaction, upstream.changes, ignore_new=ignore_new
            )
        results += [
            transaction.create_result(name, "removed-upstream") for name in upstream.removed_names
        ]
    results += [
        InstallResult(
            skill.name, "available", entry=LockEntry(source=skill.source, digest=""), target=target
        )
        for skill in upstream.new_skills
        if not ignore_new and skill.name not in installed_names
    ]
    return results + [
        InstallResult(source, "refused", error=error) for source, error in upstream.errors.items()
    ]


def merge_local_edits(
    transaction: InstallTransaction,
    stage_locked: LockedStager,
    staged_skill: StagedSkill,
    installed: InstalledState,
) -> MergedSkill:
    """Merge the edited files of `installed` with `staged_skill`, or raise `local-edit`."""
    name = staged_skill.name
    directory = transaction.get_skill_directory(name)
    if paths := installed.unreadable_paths:
        reason = f"{', '.join(paths[:10])} must be regular files within the size limit"
        raise make_merge_error(directory, reason, paths)
    # A `git pull` that changed the lock file may or may not have changed the directory too.
    bases = [
        _read_merge_base(transaction, stage_locked, staged_skill, entry)
        for entry in transaction.list_base_entries(name)
    ]
    base_files = min(bases, key=partial(count_different_lines, installed.files))
    return merge_skill(directory, base_files, installed.files, staged_skill)


def _read_merge_base(
    transaction: InstallTransaction,
    stage_locked: LockedStager,
    staged_skill: StagedSkill,
    entry: LockEntry,
) -> Bundle:
    """Return the files of `staged_skill` as they were at `entry`, or raise `local-edit`."""
    name = staged_skill.name
    if entry.digest == staged_skill.entry.digest:
        return staged_skill.files
    if files := transaction.merge_bases.read_files(name, entry.digest):
        return files
    base = stage_locked({name: entry})[name]
    if isinstance(base, SkillsdError):
        reason = f"{entry.source} no longer provides the version that was edited ({base.code})"
        raise make_merge_error(transaction.get_skill_directory(name), reason)
    return base.files

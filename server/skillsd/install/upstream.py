"""Fetching and staging of the skills that lock entries name. A failure affects only its skill."""

from collections.abc import Callable, Mapping

from msgspec.structs import replace

from skillsd.bundle.audit import audit_bundle
from skillsd.bundle.names import SkillReference, create_reference
from skillsd.errors import ErrorCode, SkillsdError
from skillsd.install.lockfile import LockEntry
from skillsd.install.planning import make_digest_mismatch_error
from skillsd.install.result import InstallResult
from skillsd.install.sources.fetch_types import FetchRequest
from skillsd.install.sources.fetcher import Fetcher
from skillsd.install.sources.specifier import (
    GitSource,
    make_source_absolute,
    parse_source,
)
from skillsd.install.staging import Auditor, StagedSkill, stage_fetch_result
from skillsd.install.targets import InstallTarget
from skillsd.install.transaction import InstallTransaction
lazy from skillsd.install.version_ranges import VersionResolver

#: Each skill, or the reason that it could not be staged, by name.
type StagingResults = dict[str, StagedSkill | SkillsdError]
#: Stages lock entries at their locked revisions.
type LockedStager = Callable[[Mapping[str, LockEntry]], StagingResults]

#: The errors that depend on which files are selected.
_CONTENT_ERROR_CODES = (ErrorCode.DIGEST_MISMATCH, ErrorCode.LIMIT_EXCEEDED, ErrorCode.UNSAFE_PATH)


def list_candidates(
    transaction: InstallTransaction, results: StagingResults
) -> list[StagedSkill | InstallResult]:
    """Return `results` as the input of `apply_staged_skills`, with each error as a refusal."""
    return [
        transaction.create_result(name, "refused", result)
        if isinstance(result, SkillsdError)
        else _add_missing_siblings(transaction, result)
        for name, result in results.items()
    ]


def _add_missing_siblings(transaction: InstallTransaction, skill: StagedSkill) -> StagedSkill:
    """Return `skill` with each skill that it links to and that is not installed as missing."""
    target, reasons = transaction.target, {}
    for name, source in skill.dependencies.siblings.values():
        if (entry := transaction.lock_entries.get(name)) is None:
            reasons[f"../{name}"] = f"run `{target.format_command('install', source)}`"
        # A skill with that name from the same repository is the sibling or its mirror.
        elif isinstance(source, GitSource) and not entry.source.startswith(
            str(GitSource(source.url))
        ):
            reasons[f"../{name}"] = f"that name belongs to the skill from {entry.source}"
    return skill.add_missing_files(reasons)


def stage_latest_skills(
    target: InstallTarget,
    entries: Mapping[str, LockEntry],
    fetcher: Fetcher,
    versions: VersionResolver,
    audit_files: Auditor = audit_bundle,
) -> StagingResults:
    """Stage what the ref, version range or name of each of `entries` resolves to now."""
    # A cached response may be older than the lock file, and would be mistaken for an update.
    fetcher.registries.use_offline_cache = False
    results: StagingResults = {}
    resolved_entries = {}
    for name, entry in entries.items():
        try:
            if entry.version_range:
                source = parse_source(entry.source)
                source = versions.resolve_range(source, entry.version_range, entry.registry)
                entry = replace(entry, source=str(source))
            resolved_entries[name] = entry
        except SkillsdError as error:
            results[name] = error
    staged = stage_entries(
        target, resolved_entries, fetcher, use_locked_revision=False, audit_files=audit_files
    )
    for name, result in staged.items():
        # A later tag with the same content does not change the lock entry either.
        if isinstance(result, StagedSkill) and result.entry == resolved_entries[name]:
            result = result._replace(entry=entries[name])
        results[name] = result
    return {name: results[name] for name in entries}


def stage_locked_skills(
    target: InstallTarget, entries: Mapping[str, LockEntry], fetcher: Fetcher
) -> StagingResults:
    """Stage each of `entries` at its locked revision, and require its locked digest.

    A rebase or a moved tag can drop the locked commit and leave the same content at the ref. The
    ref is then fetched, and accepted only if its digest matches the lock entry.
    """
    results = stage_entries(target, entries, fetcher, use_locked_revision=True)
    errors = {name: error for name, error in results.items() if isinstance(error, SkillsdError)}
    dropped_names = [name for name in errors if "commit" in errors[name].details]
    mismatched_names = [name for name in errors if errors[name].code in _CONTENT_ERROR_CODES]
    # The first release excluded other files and added no shared ones, which gave another digest.
    for names, use_locked_revision, first_release in (
        (mismatched_names, True, True),
        (dropped_names, False, False),
        (dropped_names, False, True),
    ):
        failed_entries = {name: entries[name] for name in names if results[name] is errors[name]}
        retries = stage_entries(
            target,
            failed_entries,
            fetcher,
            use_locked_revision=use_locked_revision,
            first_release=first_release,
        )
        results |= {
            name: retry
            for name, retry in retries.items()
            if isinstance(retry, StagedSkill) and retry.entry == entries[name]
        }
    return results


def stage_entries(
    target: InstallTarget,
    entries: Mapping[str, LockEntry],
    fetcher: Fetcher,
    *,
    use_locked_revision: bool,
    first_release: bool = False,
    audit_files: Auditor = audit_bundle,
) -> StagingResults:
    """Fetch and stage the source of each of `entries`.

    With `use_locked_revision`, fetch the locked commit or version and require the locked digest.
    """
    results: StagingResults = {}
    requests: dict[str, FetchRequest] = {}
    for name, entry in entries.items():
        try:
            request = _build_fetch_request(entry, target, use_locked_revision)
            requests[name] = request._replace(first_release=first_release)
        except SkillsdError as error:
            results[name] = error
    for name, fetch_result in zip(
        requests, fetcher.fetch_skills(list(requests.values())), strict=True
    ):
        entry = entries[name]
        fetcher.report_progress("Scanning", f"{len(results) + 1} of {len(entries)}")
        try:
            if isinstance(fetch_result, SkillsdError):
                raise fetch_result
            staged_skill = stage_fetch_result(
                fetch_result,
                entry.source,
                text_only=entry.text_only,
                name=name,
                audit_files=audit_files,
            )
            is_locked_content = staged_skill.entry.digest == entry.digest
            if use_locked_revision and not is_locked_content:
                raise make_locked_digest_error(target, staged_skill, entry.digest)
            # Keep the lock entry if a new commit leaves the skill's content unchanged.
            if not is_locked_content:
                entry = replace(
                    staged_skill.entry,
                    version_range=entry.version_range,
                    renamed_siblings=entry.renamed_siblings,
                )
            results[name] = staged_skill._replace(entry=entry)
        except SkillsdError as error:
            results[name] = error
    return {name: results[name] for name in entries}


def _build_fetch_request(
    entry: LockEntry, target: InstallTarget, use_locked_revision: bool
) -> FetchRequest:
    source = make_source_absolute(parse_source(entry.source), target.base_directory)
    if use_locked_revision and isinstance(source, GitSource) and entry.commit:
        source = source._replace(ref=entry.commit)
    elif use_locked_revision and isinstance(source, SkillReference) and entry.version:
        source = create_reference(source.name, entry.version)
    return FetchRequest(source, entry.registry, renamed_siblings=entry.renamed_siblings)


def make_locked_digest_error(
    target: InstallTarget, staged_skill: StagedSkill, locked_digest: str
) -> SkillsdError:
    command = target.format_command("update", staged_skill.name)
    remediation = f"Run `{command}` to replace the locked digest."
    return make_digest_mismatch_error(staged_skill, locked_digest, remediation)

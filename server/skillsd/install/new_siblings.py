"""Installation of the skills to which an update adds the first link."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence

from msgspec.structs import replace

from skillsd.install.lockfile import LockEntry
from skillsd.install.planning import apply_staged_skills
from skillsd.install.policy import InstallPolicy
from skillsd.install.result import InstallResult
from skillsd.install.sources.references import has_link_to_skill
from skillsd.install.staging import StagedSkill, format_recorded_source
from skillsd.install.transaction import InstallTransaction
from skillsd.install.upstream import StagingResults, list_candidates


def install_new_siblings(
    transaction: InstallTransaction,
    results: Sequence[InstallResult],
    stage_latest: Callable[[Mapping[str, LockEntry]], StagingResults],
    policy: InstallPolicy,
) -> list[InstallResult]:
    """Install the skills that the updates in `results` newly link to, and return all results.

    No override of `policy` applies to them. One that is refused stays reported as missing.
    """
    policy = InstallPolicy(dry_run=policy.dry_run, confirm=policy.confirm)
    all_results, tried_names = list(results), set(transaction.lock_entries)
    while entries := {
        name: entry
        for result in results
        for name, entry in _iter_new_siblings(transaction, result)
        if name not in tried_names
    }:
        tried_names |= entries.keys()
        skills: StagingResults = {
            name: skill._replace(is_sibling=True)
            for name, skill in stage_latest(entries).items()
            if isinstance(skill, StagedSkill)
        }
        # As an update, a skill with grants, hooks or commands needs confirmation.
        candidates = list_candidates(transaction, skills)
        results = [
            result._replace(status="installed", changes=None)
            for result in apply_staged_skills(transaction, candidates, policy, "updated")
            if not result.error
        ]
        all_results += results
    new_paths = {f"../{result.name}" for result in all_results if result.status == "installed"}
    return [_remove_missing_paths(result, new_paths) for result in all_results]


def _iter_new_siblings(
    transaction: InstallTransaction, result: InstallResult
) -> Iterator[tuple[str, LockEntry]]:
    """Yield a lock entry, without a digest, for each skill that `result` newly links to.

    A skill that the previous version linked to as well is absent by the user's choice.
    """
    skill = result.staged_skill
    if skill is None or result.error or not (result.previous_files or skill.is_sibling):
        return
    for name, source in skill.dependencies.siblings.values():
        if not has_link_to_skill(result.previous_files, name):
            specifier = format_recorded_source(
                source,
                transaction.target,
                is_absolute_input=os.path.isabs(skill.entry.source),
                with_root=True,
            )
            yield name, replace(skill.entry, source=specifier, digest="", renamed_siblings={})


def _remove_missing_paths(result: InstallResult, paths: set[str]) -> InstallResult:
    if (skill := result.staged_skill) is None:
        return result
    reasons = skill.dependencies.missing_files
    dependencies = skill.dependencies._replace(
        missing_files={path: reasons[path] for path in reasons if path not in paths}
    )
    return result._replace(staged_skill=skill._replace(dependencies=dependencies))

"""The install operation. A refused skill does not block the others."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from skillsd.errors import ErrorCode, SkillsdError
from skillsd.install.naming import get_entry_origin, resolve_name_conflicts
from skillsd.install.planning import apply_staged_skills, make_digest_mismatch_error
from skillsd.install.policy import InstallPolicy
from skillsd.install.result import InstallResult
from skillsd.install.source_stager import SourceStager
from skillsd.install.sources.fetch_types import FetchRequest, SkillCandidate
from skillsd.install.sources.fetcher import Fetcher
from skillsd.install.sources.selection import SelectCallback, select_candidates
from skillsd.install.sources.specifier import is_absolute_specifier
from skillsd.install.staging import StagedSkill
from skillsd.install.targets import InstallTarget
from skillsd.install.transaction import open_install_transaction
from skillsd.install.version_ranges import resolve_ranged_specifier
lazy from skillsd.install.missing_files import format_missing_files
lazy from skillsd.install.siblings import SiblingResolver
lazy from skillsd.install.subscriptions import subscribe


class InstallRequest(NamedTuple):
    source: str
    #: The directory against which a relative source is resolved.
    working_directory: str
    install_all: bool = False
    text_only: bool = False
    name: str | None = None
    #: The required digest, so that the content reviewed in a dry run is what is installed.
    digest: str | None = None
    #: The skills to take from the source, as `match_candidates` reads each name.
    skill_names: Sequence[str] = ()
    #: Whether to also install the skills to which the selected ones link.
    with_siblings: bool = True
    select: SelectCallback | None = None
    #: Called with each skill of the source that is skipped.
    report_skipped: Callable[[SkillCandidate], object] = lambda candidate: None
    #: Called, before anything is written, for each skill that will lack files.
    warn: Callable[[str], object] = lambda message: None
    #: Called once with the planned results, before anything is written. Raises to refuse all.
    review: Callable[[list[InstallResult]], object] | None = None

    @property
    def is_absolute_input(self) -> bool:
        return is_absolute_specifier(self.source)


def install_skills(
    target: InstallTarget, request: InstallRequest, fetcher: Fetcher, policy: InstallPolicy
) -> list[InstallResult]:
    """Install the skills of `request` into `target`, and return a result for each."""
    requested_source, version_range = resolve_ranged_specifier(
        request.source, request.working_directory, fetcher
    )
    offered_skills = fetcher.list_candidates(requested_source)
    selected, skipped = select_candidates(
        requested_source,
        offered_skills,
        names=request.skill_names,
        install_all=request.install_all,
        select=request.select,
    )
    if len(selected) > 1 and (request.name or request.digest):
        message = f"--name and --digest apply to one skill; got {len(selected)}. Select one."
        raise SkillsdError(ErrorCode.INVALID_ARGUMENT, message)
    stager = SourceStager(
        target, fetcher, request.text_only, request.is_absolute_input, version_range
    )
    candidates = stager.stage_sources(
        [(request.name, FetchRequest(skill.source)) for skill in selected]
    )
    refusals = [result for result in candidates if isinstance(result, InstallResult)]
    with open_install_transaction(target) as transaction:
        skills = resolve_name_conflicts(
            [skill for skill in candidates if isinstance(skill, StagedSkill)],
            transaction.lock_entries,
        )
        if any(skill.dependencies.siblings for skill in skills):
            resolver = SiblingResolver(stager, transaction, skills)
            # A digest vouches for one skill only.
            if request.with_siblings and not request.digest:
                resolver.add_siblings(policy)
            skills = resolver.link_skills()
        if request.digest and skills and skills[0].entry.digest != request.digest:
            skill, remediation = skills.pop(), "Review the new content first."
            error = make_digest_mismatch_error(skill, request.digest, remediation)
            refusals.append(InstallResult(skill.entry.source, "refused", error=error))
        sibling_origins = {get_entry_origin(skill.entry) for skill in skills if skill.is_sibling}
        for candidate in skipped:
            if stager.get_origin(candidate.source) not in sibling_origins:
                request.report_skipped(candidate)
        for skill in skills:
            if skill.dependencies.missing_files:
                request.warn(format_missing_files(skill, target, fetcher))
        apply_skills = partial(apply_staged_skills, transaction, [*skills, *refusals])
        if request.review:
            request.review(apply_skills(policy._replace(dry_run=True), "installed"))
        results = apply_skills(policy, "installed")
        if request.install_all and not policy.dry_run:
            subscribe(
                transaction,
                requested_source,
                [skill.source for skill in offered_skills if not skill.skip_reason],
                version_range,
                is_absolute_input=request.is_absolute_input,
            )
        return results

"""The import operation: records installed skills in `skillsd.lock`, and changes none of them."""

import os
from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from skillsd.bundle.audit import audit_bundle
from skillsd.bundle.files import Bundle, compute_digest
from skillsd.bundle.names import is_directory_name
from skillsd.errors import ErrorCode, SkillsdError
from skillsd.install import install_state
from skillsd.install.importing import apm, github_cli, vercel
from skillsd.install.importing.comparison import select_equivalent_files, select_verified_files
from skillsd.install.importing.peer_skill import PeerSkill
from skillsd.install.importing.provenance import PeerSources
from skillsd.install.installed_files import read_installed_files
from skillsd.install.lockfile import ImportedLayout, LockEntry
from skillsd.install.mirrors import compute_directory_digest, is_link_to
from skillsd.install.policy import InstallPolicy
from skillsd.install.result import InstallResult
from skillsd.install.scan_exceptions import check_blocking_findings
from skillsd.install.sources.fetcher import Fetcher
from skillsd.install.sources.file_tree import DirectoryTree
from skillsd.install.staging import StagedSkill
from skillsd.install.targets import InstallTarget
from skillsd.install.transaction import InstallTransaction, PlannedInstall, open_install_transaction
from skillsd.system.paths import is_same_path

PROJECT_LOCK_NAMES = (vercel.PROJECT_LOCK_NAME, apm.LOCK_NAME)
_EDITED_NOTICE = (
    "The files differ from the source, which counts as a local edit. `skillsd update` keeps it, "
    "and `skillsd sync --force` discards it."
)


class _PlannedImport(NamedTuple):
    result: InstallResult
    entry: LockEntry
    layout: ImportedLayout


def list_personal_lock_paths() -> list[str]:
    return [*vercel.list_personal_lock_paths(), apm.get_personal_lock_path()]


def import_skills(
    target: InstallTarget, lock_path: str | None, fetcher: Fetcher, policy: InstallPolicy
) -> list[InstallResult]:
    """Import the skills of the lock file `lock_path`, or of all lock data found for `target`."""
    skills = _read_peer_skills(target, lock_path)
    with open_install_transaction(target) as transaction, PeerSources(target, fetcher) as sources:
        results, placements = [], {}
        for name, skill in skills.items():
            try:
                if name in transaction.lock_entries:
                    results.append(transaction.create_result(name, "unchanged"))
                elif (placement := _find_placement(target, skill))[0] or not skill.is_optional:
                    placements[name] = placement
            except SkillsdError as error:
                results.append(InstallResult(name, "refused", error=error))
        located_skills = [sources.locate_skill(skills[name]) for name in placements]
        staged_skills, plans = sources.stage_skills(located_skills), []
        for skill in located_skills:
            path, layout = placements[skill.name]
            try:
                plan = _plan_import(sources, skill, staged_skills[skill.name], path, layout)
                if (staged_skill := plan.result.staged_skill) and not policy.allow_dangerous:
                    check_blocking_findings(
                        skill.name, plan.entry.digest, staged_skill.audit, target
                    )
                plans.append(plan)
            except SkillsdError as error:
                results.append(InstallResult(skill.name, "refused", path, error=error))
        results += (
            [plan.result for plan in plans]
            if policy.dry_run
            else _apply_imports(transaction, plans, policy)
        )
        return sorted(results, key=lambda result: result.name)


def _read_peer_skills(target: InstallTarget, lock_path: str | None) -> dict[str, PeerSkill]:
    """Return the recorded skills by name. A skill's own provenance overrides a lock file."""
    if lock_path:
        if not os.path.isfile(lock_path):
            message = f"The lock file {lock_path} is not an existing file."
            names = ", ".join((*PROJECT_LOCK_NAMES, vercel.PERSONAL_LOCK_NAME))
            raise SkillsdError(ErrorCode.NO_LOCK, f"{message} Pass the path of one of: {names}.")
        paths = [lock_path]
    elif target.scope == "personal":
        paths = list_personal_lock_paths()
    else:
        paths = [os.path.join(target.base_directory, name) for name in PROJECT_LOCK_NAMES]
    skills: dict[str, PeerSkill] = {}
    for path in filter(os.path.isfile, paths):
        reader = apm if path.endswith((".yaml", ".yml", "apm.lock")) else vercel
        skills = {skill.name: skill for skill in reader.read_skills(path)} | skills
    for skill in reversed(list(github_cli.iter_skills(target.list_client_directories()))):
        # `skills` and apm copy a SKILL.md that its publisher installed with `gh skill`.
        previous_skill = skills.get(skill.name)
        if previous_skill.is_optional if previous_skill else not lock_path:
            skills[skill.name] = skill._replace(is_optional=True)
    if not skills and not any(map(os.path.isfile, paths)):
        hint = " For personal skills, pass --global." if target.scope == "project" else ""
        raise SkillsdError(
            ErrorCode.NO_LOCK,
            f"Nothing to import: none of {', '.join(paths)} exists, and no skill was installed "
            f"by `gh skill`.{hint}",
        )
    return skills


def _find_placement(target: InstallTarget, skill: PeerSkill) -> tuple[str, ImportedLayout]:
    """Return the real directory of `skill`, or "" if it has none, and its links and copies."""
    if not is_directory_name(skill.name):
        message = f"{skill.name[:100]!r} is not a valid skill directory name."
        raise SkillsdError(ErrorCode.INVALID_NAME, f"{message} Install the skill with --name.")
    directories = target.list_client_directories()
    labels = [label for label in (*skill.directories, *directories) if label in directories]
    # A client's whole skills directory may be a link to another's.
    labels_by_real_path: dict[str, str] = {}
    for label in labels:
        if os.path.lexists(os.path.join(directories[label], skill.name)):
            labels_by_real_path.setdefault(os.path.realpath(directories[label]), label)
    paths = {
        label: os.path.join(target.resolve_client_directory(label), skill.name)
        for label in labels_by_real_path.values()
    }
    digests = {label: compute_directory_digest(path) for label, path in paths.items()}
    primary_label = next(filter(digests.get, paths), None)
    if primary_label is None:
        if existing_path := next(filter(os.path.exists, paths.values()), None):
            message = (
                f"{existing_path} is not a directory, or is a link to one outside the clients'"
            )
            raise SkillsdError(
                ErrorCode.NOT_OURS, f"{message} directories. Replace it with a copy."
            )
        # The directory is git-ignored, although links to it may be committed.
        directory = next((label for label in labels if label not in paths), None) if paths else None
        return "", ImportedLayout(directory=directory, links=tuple(paths))
    path = paths.pop(primary_label)
    is_default = is_same_path(directories[primary_label], target.directory)
    return path, ImportedLayout(
        directory=None if is_default else primary_label,
        links=tuple(label for label in paths if is_link_to(paths[label], path)),
        copies=tuple(label for label in paths if digests[label] == digests[primary_label]),
    )


def _plan_import(
    sources: PeerSources,
    skill: PeerSkill,
    staged_skill: StagedSkill | SkillsdError,
    path: str,
    layout: ImportedLayout,
) -> _PlannedImport:
    """Decide which version of its source the directory `path` of `skill` contains."""
    files = read_installed_files(DirectoryTree(path)).files if path else {}
    unedited_files = _select_unedited_files(skill, files, staged_skill)
    if path and not (unedited_files or skill.commit) and (commit := sources.find_commit(skill)):
        skill = skill._replace(commit=commit)
        staged_skill = sources.stage_skills([skill])[skill.name]
        unedited_files = _select_unedited_files(skill, files, staged_skill)
    if isinstance(staged_skill, SkillsdError):
        raise staged_skill
    entry, notice = staged_skill.entry, ""
    if not path:
        notice = "The skill is not installed here. Run `skillsd sync`."
    elif unedited_files:
        if (digest := compute_digest(unedited_files)) != entry.digest:
            layout = replace(layout, digests={entry.digest: digest})
    elif verified_files := select_verified_files(skill, files):
        entry = replace(entry, commit=None, digest=compute_digest(verified_files))
        staged_skill = StagedSkill(
            skill.name, verified_files, entry, audit_bundle(verified_files), {}
        )
        notice = (
            "The source no longer has this version, so `skillsd sync` cannot restore it. Run "
            f"`skillsd update {skill.name}`."
        )
    else:
        notice = _EDITED_NOTICE
    result = InstallResult(skill.name, "imported", path, entry, staged_skill, notice=notice)
    return _PlannedImport(result, entry, layout)


def _select_unedited_files(
    skill: PeerSkill, files: Bundle, staged_skill: StagedSkill | SkillsdError
) -> Bundle | None:
    """Return those of `files` that are `staged_skill` as the other installer wrote it, if any."""
    if isinstance(staged_skill, SkillsdError):
        return None
    is_pinned = skill.commit is not None
    verified_files = select_verified_files(skill, files)
    equivalent_files = select_equivalent_files(files, staged_skill.files, allow_missing=is_pinned)
    if not is_pinned and verified_files and equivalent_files:
        # A verified file that the source lacks shows that the source has changed since.
        removed_paths = verified_files.keys() - equivalent_files.keys()
        return None if removed_paths - staged_skill.excluded_files.keys() else equivalent_files
    return (verified_files if is_pinned else None) or equivalent_files


def _apply_imports(
    transaction: InstallTransaction, plans: Sequence[_PlannedImport], policy: InstallPolicy
) -> list[InstallResult]:
    """Write `plans` to the lock file at once, then record the files of the unedited skills."""
    lock_file = transaction.lock_file
    entries = {plan.result.name: plan.entry for plan in plans}
    layouts = {plan.result.name: plan.layout for plan in plans if plan.layout != ImportedLayout()}
    transaction.replace_lock_file(
        replace(lock_file, skills=lock_file.skills | entries, imports=lock_file.imports | layouts)
    )
    results, records = [], {}
    for result, entry, _ in plans:
        installed = transaction.inspect_installed_skill(result.name)
        if installed.digest == entry.digest:
            records[result.name] = PlannedInstall.from_installed(entry, installed)
        elif installed.state == "edited":
            result = result._replace(notice=_EDITED_NOTICE)
        results.append(result._replace(path=transaction.get_skill_directory(result.name)))
    transaction.apply_changes(records)
    for staged_skill in filter(None, (result.staged_skill for result in results)):
        if staged_skill.entry.commit is None:
            transaction.merge_bases.write_files(staged_skill.name, staged_skill.files)
        if staged_skill.audit.blocking_findings and policy.allow_dangerous:
            install_state.accept_digest(staged_skill.entry.digest)
    return results

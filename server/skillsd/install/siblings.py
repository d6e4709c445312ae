"""The other skills of a source to which the selected skills link, directly or not."""

from collections.abc import Sequence

from skillsd.install.naming import get_entry_origin
from skillsd.install.planning import apply_staged_skills
from skillsd.install.policy import InstallPolicy
from skillsd.install.result import InstallResult
from skillsd.install.source_stager import SourceStager
from skillsd.install.sources.fetch_types import FetchRequest, Sibling
from skillsd.install.staging import StagedSkill
from skillsd.install.transaction import InstallTransaction


class SiblingResolver:
    """Adds the siblings of the selected `skills`, and points each link at its installed skill.

    The user named no sibling, so none replaces an installed skill or overrides the scan. One that
    cannot be installed is reported as missing from the skills that link to it.
    """

    def __init__(
        self, stager: SourceStager, transaction: InstallTransaction, skills: Sequence[StagedSkill]
    ) -> None:
        self._stager, self._transaction, self._skills = stager, transaction, list(skills)
        entries = {**transaction.lock_entries, **{skill.name: skill.entry for skill in skills}}
        self._origins_by_name = {name: get_entry_origin(entry) for name, entry in entries.items()}
        self._names_by_origin = {origin: name for name, origin in self._origins_by_name.items()}
        self._selected_names = {skill.name for skill in skills}
        self._error_codes_by_origin: dict[str, str] = {}

    def add_siblings(self, policy: InstallPolicy) -> None:
        """Stage the siblings of each selected skill that `policy` accepts, and then theirs."""
        skills = self._filter_accepted_skills(self._skills, policy)
        while skills:
            used_names = {name.casefold() for name in self._origins_by_name}
            siblings = {
                sibling.name.casefold(): sibling
                for skill in skills
                for sibling in skill.dependencies.siblings.values()
                if sibling.name.casefold() not in used_names
                and (origin := self._stager.get_origin(sibling.source)) not in self._names_by_origin
                and origin not in self._error_codes_by_origin
            }
            staged_skills = self._stage_siblings(list(siblings.values()))
            skills = self._filter_accepted_skills(staged_skills, InstallPolicy())
            for skill in skills:
                origin = get_entry_origin(skill.entry)
                self._origins_by_name[skill.name], self._names_by_origin[origin] = (
                    origin,
                    skill.name,
                )
                self._skills.append(skill._replace(is_sibling=True))

    def link_skills(self) -> list[StagedSkill]:
        """Return the skills, restaged if a sibling has another name, with missing ones recorded."""
        requests = {
            index: (skill.name, FetchRequest(skill.source, renamed_siblings=renamed_siblings))
            for index, skill in enumerate(self._skills)
            if skill.source and (renamed_siblings := self._find_renamed_siblings(skill))
        }
        skills = list(self._skills)
        candidates = self._stager.stage_sources(list(requests.values()))
        for index, candidate in zip(requests, candidates, strict=True):
            if isinstance(candidate, StagedSkill):
                skills[index] = candidate._replace(is_sibling=skills[index].is_sibling)
        return [skill.add_missing_files(self._find_missing_siblings(skill)) for skill in skills]

    def _stage_siblings(self, siblings: Sequence[Sibling]) -> list[StagedSkill]:
        requests = [(sibling.name, FetchRequest(sibling.source)) for sibling in siblings]
        candidates = self._stager.stage_sources(requests)
        for sibling, candidate in zip(siblings, candidates, strict=True):
            if isinstance(candidate, InstallResult) and candidate.error:
                origin = self._stager.get_origin(sibling.source)
                self._error_codes_by_origin[origin] = candidate.error.code
        return [candidate for candidate in candidates if isinstance(candidate, StagedSkill)]

    def _filter_accepted_skills(
        self, skills: Sequence[StagedSkill], policy: InstallPolicy
    ) -> list[StagedSkill]:
        """Return those of `skills` that `policy` would install, and record why not the others."""
        dry_run_policy = policy._replace(dry_run=True)
        results = apply_staged_skills(self._transaction, skills, dry_run_policy, "installed")
        for skill, result in zip(skills, results, strict=True):
            if result.error:
                self._error_codes_by_origin[get_entry_origin(skill.entry)] = result.error.code
        return [skill for skill, result in zip(skills, results, strict=True) if not result.error]

    def _find_renamed_siblings(self, skill: StagedSkill) -> dict[str, str]:
        return {
            path: self._names_by_origin[origin]
            for path, (name, source) in skill.dependencies.siblings.items()
            if (origin := self._stager.get_origin(source)) in self._names_by_origin
            and self._origins_by_name.get(name) != origin
        }

    def _find_missing_siblings(self, skill: StagedSkill) -> dict[str, str]:
        """Return the reason for each link of `skill` that will not lead to its sibling."""
        missing_files = {}
        for name, source in skill.dependencies.siblings.values():
            origin = self._stager.get_origin(source)
            command = self._transaction.target.format_command("install", source)
            if code := self._error_codes_by_origin.get(origin):
                missing_files[f"../{name}"] = f"a skill that is refused as {code}; see `{command}`"
            elif name not in self._origins_by_name:
                missing_files[f"../{name}"] = f"a skill that was not selected; run `{command}`"
            # A selected skill with the sibling's name is its mirror.
            elif self._origins_by_name[name] != origin and name not in self._selected_names:
                other_origin = self._origins_by_name[name]
                missing_files[f"../{name}"] = f"that name belongs to the skill from {other_origin}"
        return missing_files

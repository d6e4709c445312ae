"""The state of one request: a catalog, the touched files, and invocation checks."""

import os
from collections.abc import Iterable
from typing import Literal, NamedTuple

from skillsd.catalog.catalog import Catalog
from skillsd.catalog.skill import CODEX_POLICY_FILE, Actor, Skill
from skillsd.errors import ErrorCode, SkillsdError
from skillsd.format.metadata import SkillMetadata
from skillsd.settings.layers import OVERRIDE_STATES, Override
from skillsd.settings.other_clients import ClientSwitch
from skillsd.settings.permission_rules import (
    PermissionRule,
    find_skill_rule,
    get_skill_name_prefix,
    matches_wildcard_parts,
)
from skillsd.system.paths import is_inside, is_same_path, make_relative_posix_path
lazy from skillsd.catalog.path_patterns import matches_paths
lazy from skillsd.catalog.path_prefilter import can_match_path
lazy from skillsd.spelling import format_suggestion

SkillState = Literal["active", "dormant", "disabled", "shadowed", "broken"]
_ON = Override("on", "")


class InvocationDenial(NamedTuple):
    """The reason that an actor may not invoke a skill."""

    code: ErrorCode
    reason: str
    state: SkillState = "active"


class Activation(NamedTuple):
    """A skill that a file activates, with the reason."""

    skill: Skill
    reason: str


class Snapshot:
    """A catalog and the touched `files`, which together determine who may invoke each skill."""

    def __init__(self, catalog: Catalog, files: tuple[str, ...]) -> None:
        self.catalog = catalog
        self.settings = catalog.search_paths.settings
        self.project = self.settings.project
        #: The touched files, as absolute paths.
        self.files = files
        self._all_files = "\n".join(files)
        self._matching_files: dict[tuple[tuple[str, ...], str], str | None] = {}
        self._invocable_skills: dict[Actor, list[Skill]] = {}
        self._deny_rules = [rule for rule in self.settings.deny if rule.applies_to_tool("Skill")]
        self._denied_prefixes = tuple(map(get_skill_name_prefix, self._deny_rules))
        settings = self.settings
        self._has_overrides = bool(
            settings.overrides or settings.disabled_plugin_skills or settings.client_switches
        )

    def get_override(self, skill: Skill) -> Override:
        """Return the strictest override of `skill` in settings or another client's config."""
        override = self._get_settings_override(skill)
        if not self.settings.client_switches:
            return override
        overrides_by_group = {
            switch.group: Override(switch.state, switch.source)
            for switch in self.settings.client_switches
            if _matches_client_switch(switch, skill)
        }
        return max(
            (override, *overrides_by_group.values()),
            key=lambda candidate: OVERRIDE_STATES.index(candidate.value),
        )

    def _get_settings_override(self, skill: Skill) -> Override:
        if skill.location.plugin:
            return self.settings.disabled_plugin_skills.get(skill.name, _ON)
        if not self.settings.overrides:
            return _ON
        return self.settings.get_override((skill.name, *self.list_override_aliases(skill)))

    def list_override_aliases(self, skill: Skill) -> list[str]:
        """Return the other `skillOverrides` keys that apply to `skill`, by precedence."""
        # Another skill's name in this one's `name` field does not inherit that skill's override.
        aliases = [
            name
            for name in self.catalog.list_skill_names(skill)[1:]
            if name not in self.catalog.skills
        ]
        case_variant = self.catalog.get_derived_value(_index_unmatched_overrides).get(
            skill.name.casefold()
        )
        return [*aliases, case_variant] if case_variant else aliases

    def find_external_off_switch(self, skill: Skill) -> str | None:
        """Return the file that disables `skill`, if `skillsd enable` does not edit that file."""
        if skill.metadata.disabled:
            return f"{skill.path} (`disabled: true`)"
        override = self.get_override(skill)
        is_external = any(
            override.source == switch.source for switch in self.settings.client_switches
        )
        return override.source if override.value == "off" and is_external else None

    def get_denial(
        self, skill: Skill, actor: Actor, metadata: SkillMetadata | None = None
    ) -> InvocationDenial | None:
        """Return the reason that `actor` may not invoke `skill`, or None.

        Every front end uses this check. `metadata` defaults to `skill.metadata`.
        """
        metadata = metadata or skill.metadata
        if metadata.error:
            error_location = f"{skill.path}:{metadata.error_line}"
            return InvocationDenial(
                ErrorCode.INVALID_SKILL,
                f"Skill `{skill.name}` failed to load: {error_location}: {metadata.error}",
                "broken",
            )
        override = self.get_override(skill) if self._has_overrides else _ON
        if override.value == "off" or metadata.disabled:
            reason = (
                f"The skill is disabled in {override.source}. Run `skillsd enable {skill.name}`."
            )
            if source := self.find_external_off_switch(skill):
                reason = (
                    f"The skill is disabled in {source}. Edit that file to enable `{skill.name}`."
                )
            return InvocationDenial(ErrorCode.NOT_INVOCABLE, reason, "disabled")
        if actor == "user":
            if metadata.user_invocable:
                return None
            return InvocationDenial(
                ErrorCode.NOT_INVOCABLE,
                f"The frontmatter of skill `{skill.name}` sets `user-invocable: false`.",
            )
        if not metadata.model_invocable:
            ambiguity_note = ", or its frontmatter is ambiguous" if metadata.warning_count else ""
            key = metadata.manual_key or "disable-model-invocation"
            return InvocationDenial(
                ErrorCode.NOT_INVOCABLE, f"Skill `{skill.name}` sets `{key}`{ambiguity_note}."
            )
        if skill.is_codex_invocation_disabled():
            reason = (
                f"{CODEX_POLICY_FILE} of skill `{skill.name}` sets "
                "`policy.allow_implicit_invocation: false`."
            )
            return InvocationDenial(ErrorCode.NOT_INVOCABLE, reason)
        if override.value == "user-invocable-only":
            return InvocationDenial(
                ErrorCode.NOT_INVOCABLE,
                f"Skill `{skill.name}` is `user-invocable-only` in {override.source}.",
            )
        if self._deny_rules and (rule := self._find_deny_rule(skill)):
            return InvocationDenial(
                ErrorCode.PERMISSION_DENIED, f"Skill `{skill.name}` is denied by {rule}."
            )
        if metadata.paths and self._find_matching_file(skill) is None:
            patterns = ", ".join(metadata.paths)
            reason = (
                f"The skill is dormant until a file matching {patterns} is touched. "
                f"The `paths` key of `{skill.name}` sets this condition."
            )
            return InvocationDenial(ErrorCode.NOT_INVOCABLE, reason, "dormant")
        return None

    def _find_deny_rule(self, skill: Skill) -> PermissionRule | None:
        # Filter by prefix first, because matching every rule against every skill slows a listing.
        names = [
            name
            for name in self.catalog.list_skill_names(skill)
            if name.startswith(self._denied_prefixes)
        ]
        return find_skill_rule(self._deny_rules, names) if names else None

    def list_invocable_skills(self, actor: Actor) -> list[Skill]:
        """Return the skills that `actor` may invoke, sorted by name."""
        if actor not in self._invocable_skills:
            self.catalog.load_metadata()
            skills = self.catalog.skills
            sorted_skills = map(skills.__getitem__, sorted(skills))
            self._invocable_skills[actor] = [
                skill for skill in sorted_skills if self.get_denial(skill, actor) is None
            ]
        return self._invocable_skills[actor]

    def get_model_description(self, skill: Skill) -> str:
        """Return the description of `skill` for the model, which is empty under `name-only`."""
        return (
            ""
            if self.get_override(skill).value == "name-only"
            else skill.metadata.model_description
        )

    def resolve_skill(self, name: str, actor: Actor) -> Skill:
        """Return the skill called `name`. Raise if there is none or `actor` may not invoke it."""
        skill = self.catalog.find_skill(name)
        if skill is None:
            raise self.make_unknown_skill_error(name, actor)
        self.check_invocable(skill, actor)
        return skill

    def check_invocable(
        self, skill: Skill, actor: Actor, metadata: SkillMetadata | None = None
    ) -> None:
        """Raise a `SkillsdError` with the denial reason if `actor` may not invoke `skill`."""
        if denial := self.get_denial(skill, actor, metadata):
            message = f"The {actor} cannot invoke `{skill.name}`. {denial.reason}"
            raise SkillsdError(denial.code, message)

    def make_unknown_skill_error(self, name: str, actor: Actor) -> SkillsdError:
        """Return the `unknown-skill` error for `name`, with suggestions that `actor` may invoke."""
        names = [skill.name for skill in self.list_invocable_skills(actor)]
        qualified_names = [candidate for candidate in names if candidate.endswith(f":{name}")]
        message = f"No skill is named `{name[:200]}`."
        if qualified_names:
            message += f" Use one of: {', '.join(qualified_names[:10])}."
        else:
            message += format_suggestion(name, names)
        if actor == "user":
            invalid_entry = next(
                (entry for entry in self.catalog.invalid_entries if entry.name == name), None
            )
            remediation = f"Run `skillsd explain {name[:200]}` for the cause."
            message += (
                f" {invalid_entry.path}: {invalid_entry.reason}"
                if invalid_entry
                else f" {remediation}"
            )
        return SkillsdError(ErrorCode.UNKNOWN_SKILL, message)

    def get_activation_reason(self, skill: Skill) -> str | None:
        """Return how a touched file activated `skill`; None if it is dormant or unconditional."""
        return self._format_activation_reason(
            skill, self._find_matching_file(skill) if skill.metadata.paths else None
        )

    def list_activations(self, file: str) -> list[Activation]:
        """Return the nested skills and the skills with `paths` that `file` activates."""
        activations = []
        for skill in self.catalog.get_derived_value(_list_conditional_skills):
            package, paths = skill.location.package, skill.metadata.paths
            if (package and not is_inside(file, package)) or (
                paths and not can_match_path(paths, file)
            ):
                continue
            matching_file = (
                _find_first_match(skill, [file], self.project.root)
                if skill.metadata.paths
                else None
            )
            reason = self._format_activation_reason(skill, matching_file)
            if reason and not (self.get_denial(skill, "user") and self.get_denial(skill, "model")):
                activations.append(Activation(skill, reason))
        return activations

    def _format_activation_reason(self, skill: Skill, matching_file: str | None) -> str | None:
        if skill.metadata.paths:
            if matching_file is None:
                return None
            file = make_relative_posix_path(matching_file, self.project.root)
            return f"{file} matches {', '.join(skill.metadata.paths)}"
        package = skill.location.package
        return (
            f"nested in {make_relative_posix_path(package, self.project.start)}"
            if package
            else None
        )

    def _find_matching_file(self, skill: Skill) -> str | None:
        """Return the first touched file that matches the `paths` of `skill`, or None."""
        key = (skill.metadata.paths, skill.location.package)
        if key not in self._matching_files and self.files:
            files = self.files if can_match_path(skill.metadata.paths, self._all_files) else ()
            self._matching_files[key] = _find_first_match(skill, files, self.project.root)
        return self._matching_files.get(key)


def _index_unmatched_overrides(catalog: Catalog) -> dict[str, str]:
    """Return the `skillOverrides` keys that name no skill, indexed by their case-folded form."""
    keys = catalog.search_paths.settings.overrides
    return {key.casefold(): key for key in keys if key not in catalog.skills}


def _matches_client_switch(switch: ClientSwitch, skill: Skill) -> bool:
    if switch.path:
        paths = (skill.real_path, os.path.dirname(skill.real_path))
        return any(is_same_path(switch.path, path) for path in paths)
    # A name pattern selects only skills that the other client loads, which excludes these kinds.
    if skill.is_command or skill.scope in ("plugin", "bundled", "agent"):
        return False
    return matches_wildcard_parts(switch.name_pattern.split("*"), skill.metadata.name or skill.name)


def _list_conditional_skills(catalog: Catalog) -> list[Skill]:
    """Return the skills of `catalog` that are nested or have `paths`, sorted by name."""
    nested = (skill for skill in catalog.skills.values() if skill.scope == "nested")
    return sorted({*catalog.skills_with_paths, *nested}, key=lambda skill: skill.name)


def _find_first_match(skill: Skill, files: Iterable[str], root: str) -> str | None:
    package = skill.location.package
    candidates = (file for file in files if can_match_path(skill.metadata.paths, file))
    contained_files = [file for file in candidates if is_inside(file, package or root)]
    if not contained_files:
        return None
    bases = (root, package) if package else (root,)
    return next(
        (file for file in contained_files if matches_paths(skill.metadata.paths, file, bases)), None
    )

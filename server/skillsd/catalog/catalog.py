"""The catalog: resolves name conflicts, and retains shadowed skills for `explain`."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

from skillsd.catalog.discovery import (
    SKILL_LIMIT,
    InvalidSkillEntry,
    LocationScan,
    make_skill_limit_error,
)
from skillsd.catalog.locations import SKILL_DIRECTORIES, SearchPaths
from skillsd.catalog.skill import Skill
from skillsd.errors import Problem
from skillsd.format.findings import FILE_LIMIT
from skillsd.format.metadata import SkillMetadata
from skillsd.format.names import is_usable_name, normalize_skill_name
from skillsd.system.files import read_bytes
from skillsd.system.log import log_debug
from skillsd.system.paths import make_relative_posix_path
lazy from skillsd.system.cache import CacheFile
lazy from skillsd.system.parallel import parallel_map

_MIN_SKILLS_PER_WORKER = 2000


class ShadowedSkill(NamedTuple):
    skill: Skill
    winner: Skill


class Catalog:
    """The skills of a list of locations, by name. Immutable: a change on disk creates a new one."""

    # `_derived` is a slot so that a view can share `__dict__` without sharing it.
    __slots__ = ("__dict__", "__weakref__", "_derived")

    def __init__(self, search_paths: SearchPaths, scans: list[LocationScan]) -> None:
        self.search_paths, self.scans = search_paths, scans
        #: In descending precedence. Includes skills that failed to load, with `metadata.error` set.
        self.skills: dict[str, Skill] = {}
        self.shadowed_skills: list[ShadowedSkill] = []
        #: Skills whose path resolves to a file that is already loaded.
        self.duplicate_skills: list[ShadowedSkill] = []
        #: Maps a name to the nested skills that were qualified because the name was in use.
        self.qualified_variants: dict[str, list[Skill]] = {}
        self._derived: dict[Callable[[Catalog], Any], Any] = {}
        self._is_metadata_loaded = False
        #: Changes when the workspace rescans, so that derived values can recheck supporting files.
        self.scan_count = 0
        skills_by_real_path: dict[str, Skill] = {}
        for scan in scans:
            for skill in scan.skills:
                first_skill = skills_by_real_path.setdefault(skill.real_path, skill)
                if first_skill is not skill:
                    self.duplicate_skills.append(ShadowedSkill(skill, first_skill))
                elif self.skills.setdefault(skill.name, skill) is not skill:
                    self._resolve_name_conflict(skill)
        if len(self.skills) > SKILL_LIMIT:
            raise make_skill_limit_error(f"The workspace {search_paths.settings.project.start}")
        log_debug(
            "catalog.built",
            skill_counts={scan.location.path: len(scan.skills) for scan in scans if scan.skills},
            shadowed_count=len(self.shadowed_skills),
        )

    def _resolve_name_conflict(self, skill: Skill) -> None:
        """Resolve the conflict between `skill` and the existing skill with the same name."""
        name, existing_skill = skill.name, self.skills[skill.name]
        # A learned skill's name is generated, so any skill that the user installs takes precedence.
        is_replaceable = existing_skill.is_learned and skill.scope != "agent"
        if is_replaceable or (existing_skill.metadata.error and not skill.metadata.error):
            self.skills[name] = skill
            self.shadowed_skills.append(ShadowedSkill(existing_skill, skill))
        elif skill.scope == "nested" and existing_skill.location.package != skill.location.package:
            self._add_qualified_variant(skill)
        elif existing_skill.scope == "nested" and (
            skill.is_command or skill.location.is_other_client
        ):
            # Opening a file must not change which skill an existing name resolves to.
            self.skills[name] = skill
            self._add_qualified_variant(existing_skill)
        else:
            self.shadowed_skills.append(ShadowedSkill(skill, existing_skill))

    def _add_qualified_variant(self, skill: Skill) -> None:
        """Add the nested `skill` under the name `package:name`."""
        package = make_relative_posix_path(
            skill.location.package, self.search_paths.settings.project.start
        )
        variant = skill.copy_with_name(f"{normalize_skill_name(package)}:{skill.name}")
        existing_skill = self.skills.setdefault(variant.name, variant)
        if existing_skill is variant:
            self.qualified_variants.setdefault(skill.name, []).append(variant)
        else:
            self.shadowed_skills.append(ShadowedSkill(variant, existing_skill))

    def get_derived_value[Derived](self, factory: Callable[[Catalog], Derived]) -> Derived:
        """Return the result of `factory` for this catalog, computed once.

        `factory` receives a view, so a result that stores its argument forms no reference cycle
        and a replaced catalog is freed without a garbage collection.
        """
        if factory not in self._derived:
            self._derived[factory] = factory(self._create_view())
        result: Derived = self._derived[factory]
        return result

    def _create_view(self) -> Catalog:
        """Return a catalog that shares all state with this one, except the derived values."""
        view = Catalog.__new__(Catalog)
        view.__dict__, view._derived = self.__dict__, {}
        return view

    def load_metadata(self) -> None:
        """Load `Skill.metadata` for every skill, from the disk cache where it is current."""
        if not self._is_metadata_loaded:
            for scan in self.scans:
                _load_scan_metadata(scan)
            self._is_metadata_loaded = True

    def find_skill(self, name: str) -> Skill | None:
        """Return the skill with the name or alias `name`, or None."""
        name = normalize_skill_name(name)
        if name in self.skills:
            return self.skills[name]
        return next(iter(self.aliases.get(name, ())), None)

    def list_skill_names(self, skill: Skill) -> list[str]:
        """Return every name by which a permission rule can match `skill`.

        This includes names that resolve to another skill.
        """
        declared_name = normalize_skill_name(skill.metadata.name)
        names = [skill.name, *([declared_name] if is_usable_name(declared_name) else [])]
        if plugin := skill.location.plugin:
            bare_names = [name.removeprefix(f"{plugin.name}:") for name in names]
            names = [*(f"{plugin.name}:{name}" for name in bare_names), *bare_names]
        elif skill.scope == "nested":
            names.append(skill.name.rpartition(":")[2])
        return list(dict.fromkeys(names))

    @cached_property
    def aliases(self) -> dict[str, list[Skill]]:
        """The skills that declare each alias. The alias resolves to the first of them."""
        self.load_metadata()
        skills_by_alias: dict[str, list[Skill]] = {}
        skills_by_bare_name: dict[str, list[Skill]] = {}
        for skill in self.skills.values():
            plugin = skill.location.plugin
            if plugin or skill.metadata.name not in ("", skill.name):
                for name in self.list_skill_names(skill)[1:]:
                    is_bare = plugin and not name.startswith(f"{plugin.name}:")
                    (skills_by_bare_name if is_bare else skills_by_alias).setdefault(
                        name, []
                    ).append(skill)
        return {
            name: skills for name, skills in skills_by_bare_name.items() if len(skills) == 1
        } | skills_by_alias

    @cached_property
    def skills_by_path(self) -> dict[str, Skill]:
        """Skills by file path, both as discovered and as resolved. Includes shadowed skills."""
        all_skills = [*(entry.skill for entry in self.shadowed_skills), *self.skills.values()]
        return {path: skill for skill in all_skills for path in (skill.real_path, skill.path)}

    @cached_property
    def skills_with_paths(self) -> list[Skill]:
        self.load_metadata()
        return [skill for skill in self.skills.values() if skill.metadata.paths]

    @cached_property
    def conflicting_skills(self) -> list[ShadowedSkill]:
        """The shadowed skills, except for copies that were made for another client."""
        conflicts: list[ShadowedSkill] = []
        originals_by_name: dict[str, list[Skill]] = {}
        for skill, winner in self.shadowed_skills:
            originals = originals_by_name.setdefault(skill.name, [winner])
            if not any(_is_client_copy(skill, original) for original in originals):
                originals.append(skill)
                conflicts.append(ShadowedSkill(skill, winner))
        return conflicts

    @property
    def invalid_entries(self) -> list[InvalidSkillEntry]:
        return [entry for scan in self.scans for entry in scan.invalid_entries]

    def list_problems(self) -> list[Problem]:
        """Return all load failures, and the name conflicts between extra directories."""
        self.load_metadata()
        problems = [*self.search_paths.problems]
        problems += [
            Problem(entry.path, entry.reason) for entry in self.invalid_entries if entry.is_certain
        ]
        problems += [
            Problem(skill.path, skill.metadata.error, skill.metadata.error_line)
            for scan in self.scans
            for skill in scan.skills
            if skill.metadata.error
        ]
        problems += [
            Problem(
                shadowed.path,
                f"Skill `{shadowed.name}` is shadowed by {winner.path}. Rename either skill.",
            )
            for shadowed, winner in self.shadowed_skills
            if shadowed.scope == winner.scope == "extra"
        ]
        return list(dict.fromkeys(problems))


def _parse_metadata_fields(skills: Sequence[Skill]) -> list[tuple[object, ...]]:
    return [tuple(skill.metadata) for skill in skills]


def _is_client_copy(skill: Skill, original: Skill) -> bool:
    """Return whether `skill` is in another client's directory, with the file of `original`."""
    is_for_other_client = skill.location.is_other_client or (
        skill.scope == original.scope and skill.location.path.endswith(SKILL_DIRECTORIES[1])
    )
    if not is_for_other_client or skill.location == original.location:
        return False
    try:
        return read_bytes(skill.path, FILE_LIMIT) == read_bytes(original.path, FILE_LIMIT)
    except OSError:
        return False


def _load_scan_metadata(scan: LocationScan) -> None:
    """Load the metadata of the skills in `scan` from the cache, and parse and cache the misses."""
    unloaded_skills = [skill for skill in scan.skills if skill.cached_metadata is None]
    # When few skills of a loaded catalog have changed, parsing them is faster than using the cache.
    if len(unloaded_skills) * 20 < len(scan.skills) or not unloaded_skills:
        return
    cache_file = CacheFile("headers", scan.location.path, ("format", "catalog"))
    cached_entries = cache_file.load_value() or {}
    cache_misses = []
    for skill in unloaded_skills:
        fingerprint, fields = cached_entries.get(skill.path, (None, ()))
        if fingerprint == skill.fingerprint:
            skill.cached_metadata = tuple.__new__(SkillMetadata, fields)  # twice as fast as `_make`
        else:
            cache_misses.append(skill)
    log_debug("catalog.headers", path=scan.location.path, cache_miss_count=len(cache_misses))
    if not cache_misses:
        return
    parsed_fields = parallel_map(_parse_metadata_fields, cache_misses, _MIN_SKILLS_PER_WORKER)
    for skill, fields in zip(cache_misses, parsed_fields, strict=True):
        if skill.cached_metadata is None:  # a worker process parsed it
            skill.cached_metadata = tuple.__new__(SkillMetadata, fields)
    # A failed read is never cached, because the next attempt may succeed.
    if not all(skill.metadata.error for skill in cache_misses):
        pairs = ((skill, skill.metadata) for skill in scan.skills)
        cache_file.save_value(
            {
                skill.path: (skill.fingerprint, tuple(metadata))
                for skill, metadata in pairs
                if not metadata.error
            }
        )

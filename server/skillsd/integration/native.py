"""Determines which skills of a snapshot a client finds by itself."""

import os
from collections.abc import Callable
from functools import cached_property
from typing import Any

from skillsd.catalog.catalog import Catalog
from skillsd.catalog.skill import Location, Skill
from skillsd.catalog.snapshot import Snapshot
from skillsd.format.names import normalize_skill_name
from skillsd.integration.events import NativeSupport
from skillsd.system.paths import is_inside, is_same_path

_MAX_CACHED_VALUE_COUNT = 16


class NativeSkills:
    """The skills of `snapshot` as the client with `support` sees them."""

    def __init__(self, snapshot: Snapshot, support: NativeSupport) -> None:
        self.snapshot, self.support = snapshot, support
        self._is_read_by_location: dict[Location, bool] = {}

    def get_cached_value[Value](self, key: object, compute_value: Callable[[], Value]) -> Value:
        """Return the result of `compute_value`, once for this catalog, `support` and `key`.

        The resident process would otherwise visit every skill for each prompt.
        """
        entries = self.snapshot.catalog.get_derived_value(_create_value_cache)
        full_key = (key, self.support)
        for entry_key, entry_value in entries:
            if entry_key == full_key:
                value: Value = entry_value
                return value
        value = compute_value()
        entries[:] = [(full_key, value), *entries][:_MAX_CACHED_VALUE_COUNT]
        return value

    @cached_property
    def _copies_by_name(self) -> dict[str, list[Skill]]:
        """The links to each skill, and the skills that it shadows."""
        copies: dict[str, list[Skill]] = {}
        catalog = self.snapshot.catalog
        for copy, skill in (*catalog.duplicate_skills, *catalog.shadowed_skills):
            copies.setdefault(skill.name, []).append(copy)
        return copies

    def list_copies(self, skill: Skill) -> list[Skill]:
        """Return the files of `skill` in the client's directories, even if hidden or rejected."""
        copies = (skill, *self._copies_by_name.get(skill.name, ()))
        return [copy for copy in copies if self._is_found(copy)]

    def get_name(self, copy: Skill) -> str:
        """Return the client's name for `copy`. All but Claude Code prefer the `name` key."""
        name = copy.name if self.support.renders else copy.metadata.name or copy.name
        for character in self.support.replaced_name_characters:
            name = name.replace(character, "-")
        return name

    def has_skill(self, skill: Skill) -> bool:
        """Return whether the client itself offers `skill`."""
        return any(self._is_offered(copy, skill) for copy in self.list_copies(skill))

    def has_name(self, skill: Skill, name: str) -> bool:
        """Return whether the client itself offers `skill` under `name`."""
        return any(
            self._is_offered(copy, skill) and (self.support.renders or self.get_name(copy) == name)
            for copy in self.list_copies(skill)
        )

    def _is_offered(self, copy: Skill, skill: Skill) -> bool:
        support = self.support
        if support.renders:
            return True
        name = self.get_name(copy)
        if copy.path in support.hidden_keys or name in support.hidden_keys:
            return False
        if any(
            irregularity in support.rejected_irregularities
            and not (copy.is_command and irregularity == "no-frontmatter")
            for irregularity in copy.metadata.irregularities
        ):
            return False
        return name == skill.name or support.lists_duplicate_names or self.find_skill(name) is skill

    def find_skill(self, name: str) -> Skill | None:
        """Return the skill that `name` means in the client, or else in the catalog."""
        name = normalize_skill_name(name)
        skill = self.snapshot.catalog.skills.get(name)
        if not (self.support.renders or (skill and name in self._list_names(skill))):
            skill = self._renamed_skills.get(name, skill)
        return skill or self.snapshot.catalog.find_skill(name)

    def _list_names(self, skill: Skill) -> list[str]:
        return list(map(self.get_name, self.list_copies(skill)))

    @cached_property
    def _renamed_skills(self) -> dict[str, Skill]:
        """The skills that the client knows by another name than the catalog's, by that name."""

        def index_skills() -> dict[str, Skill]:
            self.snapshot.catalog.load_metadata()
            return {
                name: skill
                for skill in reversed(self.snapshot.catalog.skills.values())
                if skill.name in self._copies_by_name or self.get_name(skill) != skill.name
                for name in self._list_names(skill)
                if name != skill.name
            }

        return self.get_cached_value("renamed", index_skills)

    def list_delivered_paths(self, skill: Skill) -> list[str]:
        """Return the files of which the client delivers one when it is asked for `skill`."""
        copies = self.list_copies(skill)
        names = set(map(self.get_name, copies))
        namesakes = filter(None, map(self._renamed_skills.get, names))
        return list({copy.real_path for copy in (*copies, *namesakes)})

    def renders_skill(self, skill: Skill) -> bool:
        return self.support.renders and self.has_skill(skill)

    def is_disabled(self, skill: Skill) -> bool:
        """Return whether the user has disabled `skill` in the client, or replaced a bundled one."""
        if skill.scope == "bundled" and self.find_skill(skill.name) is not skill:
            return True
        names = self.support.disabled_names
        return bool(names) and (skill.name in names or self.get_name(skill) in names)

    def list_leaked_copies(self) -> list[Skill]:
        """Return the files that the client would list, although the model may not invoke them."""
        self.snapshot.catalog.load_metadata()
        get_denial = self.snapshot.get_denial
        return [
            copy
            for skill in self.snapshot.catalog.skills.values()
            if (denial := get_denial(skill, "model")) or skill.name in self._copies_by_name
            for copy in self.list_copies(skill)
            if denial or (copy.real_path != skill.real_path and get_denial(copy, "model"))
            if not (self.support.hides_user_only and _declares_user_only(copy))
        ]

    def _is_found(self, skill: Skill) -> bool:
        location = skill.location
        if location not in self._is_read_by_location:
            self._is_read_by_location[location] = self._is_location_read(location)
        if not self._is_read_by_location[location]:
            return False
        if location.plugin:
            return True
        depth = skill.path.count(os.sep, len(location.path))
        if skill.is_command:
            return self.support.renders or depth == 1
        return skill.path.endswith("SKILL.md") and (self.support.reads_groups or depth == 2)

    def _is_location_read(self, location: Location) -> bool:
        support = self.support
        if location.plugin:
            return support.renders and location.plugin.origin != "skillsd"
        if location.scope == "enterprise":
            return support.renders
        if any(is_same_path(location.path, path) for path in support.user_directories):
            return True
        parent, name = os.path.split(location.path)
        directory, client_directory_name = os.path.split(parent)
        if f"{client_directory_name}/{name}" not in support.project_directories:
            return False
        if location.scope != "project":
            return support.renders and location.scope in ("nested", "extra")
        start = self.snapshot.project.start
        if not is_inside(start, directory):  # the main checkout of a linked worktree
            return support.renders
        return support.reads_ancestors or is_same_path(directory, start)


def _create_value_cache(_catalog: Catalog) -> list[tuple[object, Any]]:
    return []


def _declares_user_only(skill: Skill) -> bool:
    return not (skill.metadata.model_invocable or skill.metadata.manual_key)

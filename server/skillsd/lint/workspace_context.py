"""The skills and agents that load together with a file, and cached queries on them."""

import os
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from copy import copy
from functools import cached_property
from typing import NamedTuple

from skillsd.catalog.catalog import Catalog
from skillsd.catalog.skill import Location, Plugin, Scope, Skill, read_document
from skillsd.catalog.snapshot import Snapshot
from skillsd.errors import SkillsdError
from skillsd.format.names import CLAUDE_DIRECTORY_NAME
from skillsd.lint.project_files import ProjectFiles
from skillsd.spelling import suggest_correction
from skillsd.system import directories
from skillsd.system.cache import CacheFile
from skillsd.system.files import read_fingerprint
from skillsd.trigger.config import get_prompt_options
lazy from skillsd.catalog.agents import find_agents, list_agent_files
lazy from skillsd.lint.similarity import find_near_duplicates

_NEIGHBOUR_COUNT = 12
_CACHE_THRESHOLD_SKILL_COUNT = 40


class AgentLocation(NamedTuple):
    """A directory of agent files, or one agent file."""

    path: str
    scope: Scope
    plugin: Plugin | None = None

    def create_file_record(self, path: str) -> Skill:
        """Return a `Skill` record that represents the agent file `path` to rules and the editor.

        Like a command, an agent is one Markdown file that has no dedicated directory.
        """
        location = Location(self.path, self.scope, "commands", plugin=self.plugin)
        name = os.path.basename(path)[: -len(".md")]
        return Skill(name, path, path, location, read_fingerprint(path) or 0)


class WorkspaceContext:
    """The catalog of a workspace, or of a directory that is not installed in `parent_context`."""

    def __init__(
        self,
        catalog: Catalog,
        parent_context: WorkspaceContext | None = None,
        agents: Sequence[AgentLocation] = (),
    ) -> None:
        self.catalog, self.parent_context = catalog, parent_context
        self.project = catalog.search_paths.settings.project
        self.project_files = ProjectFiles()
        self._agent_locations = agents
        self._suggestion_cache: dict[str, str | None] = {}

    @property
    def is_installed(self) -> bool:
        """Whether all the skills and agents that files in this context can refer to are known."""
        return self.parent_context is None

    def find_skill(self, name: str) -> Skill | None:
        """Return the skill called `name` in this context or its parent, or None."""
        skill = self.catalog.skills.get(name) or self.catalog.find_skill(name)
        if skill or self.parent_context is None:
            return skill
        # The prefix of a skill that is not installed depends on how it will be installed.
        return self.catalog.find_skill(name.partition(":")[2]) or self.parent_context.find_skill(
            name
        )

    def suggest_skill_name(self, name: str) -> str | None:
        """Return the skill name of which `name` is probably a typo, or None.

        A typo leaves one end of a name intact, so only the neighbours of `name` in forward and
        reversed sort order are compared.
        """
        if name not in self._suggestion_cache:
            candidates: set[str] = set()
            for names, direction in zip(self._sorted_names, (1, -1), strict=True):
                index = bisect_left(names, name.lower()[::direction])
                neighbours = names[max(index - _NEIGHBOUR_COUNT, 0) : index + _NEIGHBOUR_COUNT]
                candidates.update(neighbour[::direction] for neighbour in neighbours)
            self._suggestion_cache[name] = suggest_correction(name, candidates) or (
                self.parent_context.suggest_skill_name(name) if self.parent_context else None
            )
        return self._suggestion_cache[name]

    @cached_property
    def _sorted_names(self) -> tuple[list[str], list[str]]:
        names = [*self.catalog.skills, *self.catalog.aliases]
        return sorted(names), sorted(name[::-1] for name in names)

    def iter_agent_files(self) -> Iterator[Skill]:
        """Yield a `Skill` record for each agent file.

        Unlike `agent_paths_by_name`, this includes agents that are shadowed.
        """
        for location in self._agent_locations or self._iter_installed_agent_locations():
            for path in list_agent_files(location.path):
                # Copilot's agents use different fields and tools.
                if not (location.scope == "extra" and path.endswith(".agent.md")):
                    yield location.create_file_record(path)

    def _iter_installed_agent_locations(self) -> Iterator[AgentLocation]:
        if not self.is_installed:
            return
        for scan in self.catalog.scans:
            parent, name = os.path.split(scan.location.path)
            if name == "skills" and (
                parent.endswith(CLAUDE_DIRECTORY_NAME)
                or parent == directories.get_claude_config_directory()
            ):
                path = os.path.join(parent, "agents")
                yield AgentLocation(path, scan.location.scope, scan.location.plugin)
        for plugin in self.catalog.search_paths.plugins.loaded_plugins:
            yield from (AgentLocation(path, "plugin", plugin) for path in plugin.agent_paths)

    @cached_property
    def agent_paths_by_name(self) -> dict[str, str]:
        """The file path of each agent, by agent name."""
        if self.parent_context is None:
            return {name: agent.path for name, agent in find_agents(self.catalog).items()}
        agents = dict(self.parent_context.agent_paths_by_name)
        for agent_file in self.iter_agent_files():
            name, plugin = (
                read_document(agent_file.path).metadata.name or agent_file.name,
                agent_file.location.plugin,
            )
            agents[f"{plugin.name}:{name}" if plugin else name] = agent_file.path
        return agents

    @cached_property
    def shadowing_skills(self) -> dict[str, tuple[str, Skill]]:
        """A map from each shadowed skill's path to the conflicting name and the skill it loads."""
        catalog, conflicts = self.catalog, {}
        for name, candidates in catalog.aliases.items():
            shadowing_skill = catalog.skills.get(name) or candidates[0]
            for skill in candidates:
                is_unqualified = skill.location.plugin and ":" not in name
                if (
                    skill is not shadowing_skill
                    and not is_unqualified
                    and not skill.name.endswith(f":{name}")
                ):
                    conflicts[skill.path] = (name, shadowing_skill)
        return conflicts | {
            shadowed_skill.path: (shadowed_skill.name, shadowing_skill)
            for shadowed_skill, shadowing_skill in catalog.conflicting_skills
        }

    @cached_property
    def _listed_skills(self) -> list[Skill]:
        """The skills that are listed for the model, now or once a file matches their `paths`."""
        snapshot = Snapshot(self.catalog, ())
        dormant_skills = (
            skill for skill in self.catalog.skills_with_paths if skill.metadata.model_invocable
        )
        return [*snapshot.list_invocable_skills("model"), *dormant_skills]

    @cached_property
    def near_duplicates(self) -> dict[str, Skill]:
        """A map from a skill's path to another skill that has nearly the same description."""
        skills = self._listed_skills
        if len(skills) < 2:
            return {}
        descriptions = [
            (skill.name, skill.metadata.model_description, skill.metadata.paths) for skill in skills
        ]
        cache_file = None
        if len(skills) > _CACHE_THRESHOLD_SKILL_COUNT:
            cache_file = CacheFile("twins", skills[0].location.path, ("lint", "trigger"))
        if cache_file and (cached := cache_file.load_value()) and cached[0] == descriptions:
            pairs = cached[1]
        else:
            pairs = find_near_duplicates(descriptions)
            if cache_file:
                cache_file.save_value((descriptions, pairs))
        return {skills[index].path: skills[other_index] for index, other_index in pairs.items()}

    @cached_property
    def listing_overflow(self) -> dict[str, tuple[int, int, int]]:
        """A map from the path of the longest entry to the listing's (skill count, size, budget).

        The map is empty if the listing is within its budget.
        """
        snapshot = Snapshot(self.catalog, ())
        skills = [skill for skill in self._listed_skills if not skill.metadata.paths]
        sizes = [len(skill.name) + len(snapshot.get_model_description(skill)) for skill in skills]
        try:
            budget = get_prompt_options(snapshot.settings.config).budget
        except SkillsdError:  # Invalid settings yield no listing; a request for one reports it.
            return {}
        if sum(sizes) <= max(budget, 0):
            return {}
        # Prefer a project skill, because the author can edit it.
        project_indexes = [
            index
            for index, skill in enumerate(skills)
            if skill.location.scope in ("project", "nested")
        ]
        longest_index = max(project_indexes or range(len(skills)), key=sizes.__getitem__)
        return {skills[longest_index].path: (len(skills), sum(sizes), budget)}

    @cached_property
    def flagged_paths(self) -> set[str]:
        """The paths of skills that are shadowed, near duplicates, or the cause of an overflow."""
        return {*self.shadowing_skills, *self.near_duplicates, *self.listing_overflow}

    def copy_without_disk_caches(self) -> WorkspaceContext:
        """Return a copy that keeps data derived from the catalog and drops other cached reads."""
        context = copy(self)
        context.project_files, context._suggestion_cache = ProjectFiles(), {}
        vars(context).pop("agent_paths_by_name", None)
        return context

    def warm_caches(self) -> None:
        """Compute each cache whose cost grows with the catalog, so that later queries are fast."""
        _ = self.flagged_paths, self.agent_paths_by_name, self._sorted_names
        if self.parent_context:
            _ = self.parent_context.catalog.aliases, self.parent_context._sorted_names

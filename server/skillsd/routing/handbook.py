"""The handbook: abilities, and each agent's competence and cost at them.

The JSON format calls an ability a `skill`, which is unrelated to a `SKILL.md` skill.
"""

import json
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from copy import deepcopy
from threading import Lock
from typing import Annotated, Any, NotRequired, TypedDict, cast

import msgspec
from msgspec import Meta

from skillsd.errors import ErrorCode, Problem, SkillsdError
from skillsd.spelling import format_suggestion
from skillsd.system import directories
from skillsd.system.json_store import find_newer_format, read_object, write_json
from skillsd.system.locks import lock_file

FORMAT_VERSION = 1
ABILITY_LIMIT = 1000
AGENT_LIMIT = 1000
PROFILE_LIMIT = 50_000
MAX_COST = 1e15

Name = Annotated[str, Meta(pattern=r"\S", max_length=200)]
Fraction = Annotated[float, Meta(ge=0, le=1)]
Cost = Annotated[float, Meta(ge=0, le=MAX_COST)]
Count = Annotated[int, Meta(ge=0, le=2**62)]


class Ability(TypedDict):
    name: Name
    description: str
    category: NotRequired[str | None]


class AbilityRating(TypedDict):
    """One agent's competence and cost for one ability."""

    skill_name: Name
    competence: Fraction
    cost: Cost
    execution_count: NotRequired[Count | None]
    success_count: NotRequired[Count | None]
    #: The number of runs in which `cost` was measured.
    cost_count: NotRequired[Count]
    #: The Kalman filter's offset to `competence`, which is a slow moving average.
    correction: NotRequired[Annotated[float, Meta(ge=-1, le=1)]]
    #: The standard deviation of the corrected competence.
    doubt: NotRequired[Fraction]


class AgentProfile(TypedDict):
    agent_name: Name
    skill_profiles: list[AbilityRating]


class HandbookContents(TypedDict):
    skills: list[Ability]
    agent_profiles: list[AgentProfile]


class Handbook:
    """A validated handbook. It edits the parsed JSON in place, so unknown keys are preserved."""

    def __init__(self, contents: HandbookContents) -> None:
        self.contents = contents
        self.abilities = {ability["name"]: ability for ability in contents["skills"]}
        #: Keyed by agent name, then by ability name.
        self.ratings = {
            agent["agent_name"]: {
                rating["skill_name"]: rating for rating in agent["skill_profiles"]
            }
            for agent in contents["agent_profiles"]
        }
        self._rating_lists = {
            agent["agent_name"]: agent["skill_profiles"] for agent in contents["agent_profiles"]
        }

    def add_ability(self, ability: Ability) -> None:
        self.contents["skills"].append(ability)
        self.abilities[ability["name"]] = ability

    def add_agent(self, agent: str) -> None:
        self._rating_lists[agent], self.ratings[agent] = [], {}
        entry = AgentProfile(agent_name=agent, skill_profiles=self._rating_lists[agent])
        self.contents["agent_profiles"].append(entry)

    def add_rating(self, agent: str, rating: AbilityRating) -> AbilityRating:
        self._rating_lists[agent].append(rating)
        self.ratings[agent][rating["skill_name"]] = rating
        return rating

    def list_ratings(
        self, ability: str, agents: Iterable[str] | None = None
    ) -> list[AbilityRating]:
        """Return the existing ratings for `ability` of `agents`, or of all agents if it is None."""
        selected_ratings = (
            self.ratings.values() if agents is None else map(self.ratings.__getitem__, agents)
        )
        return [
            agent_ratings[ability] for agent_ratings in selected_ratings if ability in agent_ratings
        ]

    def to_json(self) -> dict[str, Any]:
        """Return the versioned JSON object, which shares its lists with the handbook."""
        return {"version": FORMAT_VERSION, **self.contents}


def find_handbook_error(value: object) -> str | None:
    """Return a message for the first defect of `value` as a handbook, or None if it is valid."""
    if isinstance(value, dict):
        if problem := find_newer_format("", value, FORMAT_VERSION):
            return problem.message
        if (version := value.get("version", FORMAT_VERSION)) != FORMAT_VERSION:
            return f"`version` must be {FORMAT_VERSION}; got {version!r:.40}."
    try:
        contents = msgspec.convert(value, HandbookContents)
    except msgspec.ValidationError as error:
        return f"The handbook does not match its schema: {error}."
    return next(_iter_consistency_errors(contents), None)


def _iter_consistency_errors(contents: HandbookContents) -> Iterator[str]:
    """Yield a message for each count, duplicate name or reference in `contents` that is invalid."""
    abilities, agents = contents["skills"], contents["agent_profiles"]
    for label, count, limit in (
        ("abilities", len(abilities), ABILITY_LIMIT),
        ("agents", len(agents), AGENT_LIMIT),
        ("profiles", sum(len(agent["skill_profiles"]) for agent in agents), PROFILE_LIMIT),
    ):
        if not 0 < count <= limit:
            yield f"The number of {label} must be from 1 to {limit:,}; got {count:,}."
    ability_names = {ability["name"] for ability in abilities}
    yield from _iter_duplicate_errors((ability["name"] for ability in abilities), "`skills`")
    yield from _iter_duplicate_errors((agent["agent_name"] for agent in agents), "`agent_profiles`")
    for agent in agents:
        location = f"the profile of `{agent['agent_name']}`"
        yield from _iter_duplicate_errors(
            (rating["skill_name"] for rating in agent["skill_profiles"]), location
        )
        for rating in agent["skill_profiles"]:
            name = rating["skill_name"]
            if name not in ability_names:
                hint = format_suggestion(name, ability_names)
                yield f"`{name}`, in {location}, is not in `skills`.{hint}"
            if (rating.get("success_count") or 0) > (rating.get("execution_count") or 0):
                yield (
                    f"`{name}`, in {location}, has `success_count` {rating.get('success_count')}, "
                    f"which exceeds its `execution_count` of {rating.get('execution_count') or 0}."
                )


def _iter_duplicate_errors(names: Iterable[str], location: str) -> Iterator[str]:
    return (
        f"`{name}` must be unique in {location}; got {count} occurrences."
        for name, count in Counter(names).items()
        if count > 1
    )


def parse_handbook(value: object, origin: str) -> Handbook:
    """Return `value` as a `Handbook`, or raise `invalid-handbook` with `origin` in the message."""
    if error_message := find_handbook_error(value):
        raise SkillsdError(
            ErrorCode.INVALID_HANDBOOK, f"{origin}: {error_message} The handbook was not changed."
        )
    return Handbook(cast(HandbookContents, value))


def _create_empty_handbook() -> Handbook:
    return Handbook(HandbookContents(skills=[], agent_profiles=[]))


def save_handbook(handbook: Handbook, path: str) -> None:
    write_json(path, handbook.to_json())


class MemoryHandbookStore:
    """A handbook store that lasts for the lifetime of the process."""

    def __init__(self, contents: Mapping[str, Any] | None = None) -> None:
        self._lock = Lock()
        self._handbook = _create_empty_handbook()
        if contents is not None:
            self._handbook = parse_handbook(deepcopy(dict(contents)), "The handbook")

    def read_handbook(self) -> Handbook:
        """Return the current handbook, which later edits replace and never mutate."""
        return self._handbook

    @contextmanager
    def edit_handbook(self) -> Iterator[Handbook]:
        """Yield a copy of the handbook under a lock, then validate and store the copy."""
        with self._lock:
            draft = Handbook(json.loads(json.dumps(self._handbook.contents)))
            yield draft
            self._handbook = parse_handbook(draft.contents, "The handbook")


class FileHandbookStore:
    """A handbook store backed by a file that several processes may update concurrently."""

    def __init__(self, path: str, *, must_exist: bool = False) -> None:
        self.path = os.path.abspath(path)
        if must_exist and not os.path.lexists(self.path):
            raise SkillsdError(
                ErrorCode.NOT_FOUND,
                f"The handbook file {self.path} does not exist. Pass the path of an existing file.",
            )

    def read_handbook(self) -> Handbook:
        """Return the handbook in the file, or an empty one if the file does not exist."""
        if not os.path.lexists(self.path):
            return _create_empty_handbook()
        contents = read_object(self.path)
        if isinstance(contents, Problem):
            raise SkillsdError(
                ErrorCode.INVALID_HANDBOOK, f"{contents} The handbook was not changed."
            )
        return parse_handbook(contents, self.path)

    @contextmanager
    def edit_handbook(self) -> Iterator[Handbook]:
        """Yield the handbook under a file lock, then validate and save it."""
        with lock_file(self.path):
            handbook = self.read_handbook()
            yield handbook
            save_handbook(parse_handbook(handbook.contents, self.path), self.path)


def get_project_handbook_path(project_root: str) -> str:
    return os.path.join(directories.get_project_data_directory(project_root), "handbook.json")

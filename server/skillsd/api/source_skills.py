"""Lists the skills that a source offers, so that a front end can let the user choose."""

import os
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from skillsd.api.fetching import FetchOptions, open_fetcher
from skillsd.catalog.workspace import StrPath, Workspace
from skillsd.install.sources.fetch_types import SkillCandidate
from skillsd.install.sources.resolution import resolve_source_specifier


class SourceSkill(NamedTuple):
    """A skill in a source. `name` and `description` are untrusted text."""

    name: str
    description: str
    #: The specifier of this skill alone. `Host.install` also accepts it in `skills`.
    source: str
    #: Why `all_skills` omits the skill, such as `a test fixture`, or None.
    skip_reason: str | None

    def to_json(self) -> dict[str, Any]:
        """Return one element of the array that `skillsd install --list --json` prints."""
        return self._asdict()


#: Called with the skills that are not skipped, if there are several. Returns those to install.
type SelectCallback = Callable[[list[SourceSkill]], Sequence[SourceSkill]]


def list_source_skills(
    workspace: Workspace, source: StrPath, options: FetchOptions
) -> list[SourceSkill]:
    """Return every skill in `source`, including the skipped ones, without installing any."""
    with open_fetcher(workspace, options) as (_, source_fetcher):
        resolved_source = resolve_source_specifier(
            format_specifier(source), workspace.start, source_fetcher
        )
        return list(map(build_source_skill, source_fetcher.list_candidates(resolved_source)))


def format_specifier(source: StrPath) -> str:
    # A path object drops the leading `./` that distinguishes a directory from a published name.
    return (
        source if isinstance(source, str) else os.path.join(os.curdir, os.path.expanduser(source))
    )


def build_source_skill(candidate: SkillCandidate) -> SourceSkill:
    name, description, source, skip_reason, *_ = candidate
    return SourceSkill(name, description, str(source), skip_reason)


def apply_selection(
    select: SelectCallback, candidates: Sequence[SkillCandidate]
) -> list[SkillCandidate]:
    """Return those of `candidates` that `select` chooses."""
    sources = {skill.source for skill in select(list(map(build_source_skill, candidates)))}
    return [candidate for candidate in candidates if str(candidate.source) in sources]

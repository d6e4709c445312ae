"""The skills section of a system prompt, limited to a character budget."""

import os
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from itertools import chain, islice
from typing import NamedTuple

from skillsd.catalog.skill import Skill
from skillsd.catalog.snapshot import Snapshot
from skillsd.errors import ErrorCode, SkillsdError
from skillsd.format.metadata import MODEL_DESCRIPTION_LIMIT
from skillsd.trigger.config import get_prompt_options
from skillsd.trigger.listing_entry import ListingEntry, build_listing_entry
from skillsd.trigger.matching import iter_matching_names
lazy from skillsd.trigger.template import ListingRenderer, load_template

# Descriptions are truncated to this length before any skill is omitted.
_DEFAULT_DESCRIPTION_LENGTH = 320
# The length that applies when all skills would exceed the budget even at this length.
_MIN_DESCRIPTION_LENGTH = 100
# When skills are omitted, each of the top results may use this fraction of the budget.
_TOP_RESULT_COUNT = 3
_TOP_RESULT_BUDGET_FRACTION = 1 / 16
_RERANK_COUNT = 64


class Listing(NamedTuple):
    """The skills section of a system prompt, with the number of omitted skills."""

    text: str
    #: The names of the listed skills, in order.
    described: list[str]
    omitted: int


def build_listing(
    snapshot: Snapshot,
    task: str = "",
    *,
    budget: int | None = None,
    skills: Sequence[Skill] | None = None,
    render_listing: ListingRenderer | None = None,
) -> Listing:
    """List all skills by name if they fit in `budget`, and otherwise the best matches for `task`.

    `skills` limits the listing to some of the model's invocable skills, sorted by name. With no
    `task` and no touched file, the other skills are then not read. `render_listing` replaces the
    configured template.
    """
    options = get_prompt_options(snapshot.settings.config)
    budget = options.budget if budget is None else budget
    if budget < 0:
        raise SkillsdError(
            ErrorCode.INVALID_ARGUMENT, f"`budget` must be 0 or more characters; got {budget}."
        )
    invocable_skills = snapshot.list_invocable_skills("model") if skills is None else skills
    if not invocable_skills:
        return Listing("", [], 0)
    render_listing = render_listing or load_template(options.template)

    @cache
    def render_all_skills(max_length: int) -> str | None:
        return _render_skills_within_budget(
            budget, snapshot, invocable_skills, render_listing, max_length
        )

    if render_all_skills(_DEFAULT_DESCRIPTION_LENGTH) is None:
        candidates = _iter_skills_by_priority(snapshot, invocable_skills, task)
        if skills is not None:  # the ranking covers every skill in the catalog
            candidates = filter(set(skills).__contains__, candidates)
        return _build_partial_listing(
            snapshot, candidates, len(invocable_skills), render_listing, budget
        )
    max_length = MODEL_DESCRIPTION_LIMIT
    if render_all_skills(max_length) is None:
        extra_length = _find_largest_accepted_number(
            max_length - _DEFAULT_DESCRIPTION_LENGTH,
            lambda increment: bool(render_all_skills(_DEFAULT_DESCRIPTION_LENGTH + increment)),
        )
        max_length = _DEFAULT_DESCRIPTION_LENGTH + extra_length
    return Listing(
        render_all_skills(max_length) or "", [skill.name for skill in invocable_skills], 0
    )


def _render_skills_within_budget(
    budget: int,
    snapshot: Snapshot,
    invocable_skills: Sequence[Skill],
    render_listing: ListingRenderer,
    max_length: int,
) -> str | None:
    """Render all skills with descriptions of at most `max_length`; None if over `budget`."""
    # The count grows geometrically, so that a large catalog is not rendered and then discarded.
    count, text = 0, ""
    while count < len(invocable_skills) and len(text) <= budget:
        count = 4 * count + 32
        text = render_listing(
            [
                build_listing_entry(snapshot, skill, max_length)
                for skill in invocable_skills[:count]
            ],
            0,
        )
    return text if len(text) <= budget else None


def _build_partial_listing(
    snapshot: Snapshot,
    candidates: Iterator[Skill],
    skill_count: int,
    render_listing: ListingRenderer,
    budget: int,
) -> Listing:
    """Return a listing of as many leading `candidates` as fit in `budget`.

    `skill_count` is the total number of skills, including those that are omitted.
    """
    max_length = (
        _MIN_DESCRIPTION_LENGTH
        if skill_count * _MIN_DESCRIPTION_LENGTH > budget
        else _DEFAULT_DESCRIPTION_LENGTH
    )
    top_result_length = max(max_length, int(budget * _TOP_RESULT_BUDGET_FRACTION))
    names: list[str] = []
    entries: list[ListingEntry] = []

    def render_first_entries(count: int) -> str:
        for skill in islice(candidates, max(0, count - len(entries))):
            names.append(skill.name)
            is_top_result = len(entries) < _TOP_RESULT_COUNT
            entries.append(
                build_listing_entry(
                    snapshot, skill, top_result_length if is_top_result else max_length
                )
            )
        return render_listing(entries[:count], skill_count - count)

    count = _find_largest_accepted_number(
        skill_count - 1, lambda count: len(render_first_entries(count)) <= budget
    )
    listing_text = render_first_entries(count)
    return Listing(
        listing_text if len(listing_text) <= budget else "", names[:count], skill_count - count
    )


def _find_largest_accepted_number(limit: int, is_accepted: Callable[[int], bool]) -> int:
    """Return the largest number up to `limit` for which `is_accepted` is true, or 0.

    The search is exponential, so it tests no number far above the result.
    """
    low, high = 0, min(limit, 32)
    while is_accepted(high):
        if high == limit:
            return limit
        low, high = high, min(limit, 2 * high)
    return low + bisect_left(range(low + 1, high), True, key=lambda number: not is_accepted(number))


def sort_by_ownership(skills: Iterable[Skill]) -> list[Skill]:
    """Return `skills` with the user's own first, then those of plugins, then the bundled ones."""
    return sorted(skills, key=lambda skill: {"plugin": 1, "bundled": 2}.get(skill.scope, 0))


def _iter_skills_by_priority(
    snapshot: Snapshot, invocable_skills: Sequence[Skill], task: str
) -> Iterator[Skill]:
    """Yield each skill once, in listing priority.

    The order is: the top matches for `task`, the skills that touched files activate, the top
    matches for those files' names, the other matches for `task`, and the rest by scope and name.
    """
    task_matches = iter_matching_names(snapshot, task, _RERANK_COUNT)
    activated_names: Iterable[str] = ()
    if snapshot.files:
        activated_names = (
            skill.name for skill in invocable_skills if snapshot.get_activation_reason(skill)
        )
    file_names = " ".join(map(os.path.basename, snapshot.files))
    names = chain(
        islice(task_matches, _TOP_RESULT_COUNT),
        activated_names,
        islice(iter_matching_names(snapshot, file_names, _RERANK_COUNT), _TOP_RESULT_COUNT),
        task_matches,
        (skill.name for skill in sort_by_ownership(invocable_skills)),
    )
    seen_names = set()
    for name in names:
        if name not in seen_names:
            seen_names.add(name)
            yield snapshot.catalog.skills[name]

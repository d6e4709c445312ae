"""Ranking of the model-invocable skills for a task, with the decision of which ones trigger."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from skillsd.catalog.catalog import Catalog
from skillsd.catalog.snapshot import Snapshot
from skillsd.errors import ErrorCode, SkillsdError
from skillsd.system.log import log_debug
from skillsd.system.step_limit import StepLimitReached
from skillsd.trigger import ranking
from skillsd.trigger.catalog_search import CatalogSearch
from skillsd.trigger.confidence import BACKGROUND_RANK, iter_confidences
from skillsd.trigger.config import get_embeddings_options, get_match_options
from skillsd.trigger.query import Query, has_terms, parse_query
from skillsd.trigger.tokenizer import is_non_english
from skillsd.trigger.typos import correct_token
lazy from skillsd.trigger.cosine import WordCounts
lazy from skillsd.trigger.semantic.blend import blend_hits
lazy from skillsd.trigger.semantic.loader import load_model
lazy from skillsd.trigger.semantic.model import EmbeddingModel

SCORERS = ("ranked", "cosine")
_COSINE_THRESHOLD = 0.3
_RERANK_COUNT = 12


class Match(NamedTuple):
    """A skill's score for a task, with the words that matched."""

    name: str
    #: From 0 to 1.
    score: float
    fires: bool
    #: The words of the task that also occur in the skill.
    words: tuple[str, ...]
    #: The description that the model receives.
    description: str


def match_skills(
    snapshot: Snapshot,
    task: str,
    *,
    limit: int = 5,
    scorer: str = "ranked",
    threshold: float | None = None,
    ignore_examples_of: str | None = None,
) -> list[Match]:
    """Return up to `limit` matches for `task`, by descending score.

    Without embeddings, a skill that shares no word with `task` is omitted, unless a `threshold` of
    0 makes it trigger. The skill named `ignore_examples_of` is scored without its test prompts.
    """
    if scorer not in SCORERS:
        raise SkillsdError(
            ErrorCode.INVALID_ARGUMENT,
            f"`scorer` must be {' or '.join(SCORERS)}; got {scorer!r:.40}.",
        )
    if limit < 0:
        raise SkillsdError(ErrorCode.INVALID_ARGUMENT, f"`limit` must be 0 or more; got {limit}.")
    if threshold is None:
        config = snapshot.settings.config
        threshold = _COSINE_THRESHOLD if scorer == "cosine" else get_match_options(config).threshold
    if not 0 <= threshold <= 1:
        raise SkillsdError(
            ErrorCode.INVALID_ARGUMENT, f"`threshold` must be from 0 to 1; got {threshold}."
        )
    skills = snapshot.catalog.skills
    limit = min(limit, len(skills))
    if scorer == "cosine":
        scored_skills = _score_skills_by_cosine(snapshot, task, limit)
    else:
        scored_skills = _score_skills_by_relevance(snapshot, task, limit, ignore_examples_of)
    if threshold == 0 and len(scored_skills) < limit:
        scored_names = {name for name, _, _ in scored_skills}
        unscored_names = (
            skill.name
            for skill in snapshot.list_invocable_skills("model")
            if skill.name not in scored_names
        )
        scored_skills += (
            (name, 0.0, ()) for name in islice(unscored_names, limit - len(scored_skills))
        )
    return [
        Match(name, score, score >= threshold, words, snapshot.get_model_description(skills[name]))
        for name, score, words in scored_skills
    ]


def iter_matching_names(snapshot: Snapshot, task: str, rerank_count: int) -> Iterator[str]:
    """Return the names of the skills that match `task`, by descending relevance.

    `rerank_count` should be about the number of names that the caller will consume.
    """
    _, ranked_hits = _rank_invocable_skills(snapshot, task, rerank_count)
    return (ranked_hit.hit.name for ranked_hit in ranked_hits)


def has_pending_embeddings(snapshot: Snapshot) -> bool:
    """Return whether embeddings are enabled, and no match in `snapshot` has used them yet."""
    with suppress(SkillsdError):  # matching ignores an invalid setting too
        if get_embeddings_options(snapshot.settings.config).model:
            return not snapshot.catalog.get_derived_value(CatalogSearch).has_embedding_index
    return False


def _rank_invocable_skills(
    snapshot: Snapshot, task: str, rerank_count: int, ignore_examples_of: str | None = None
) -> tuple[Query, Iterator[ranking.RankedHit]]:
    """Return the query for `task`, with its typos corrected, and the skills that match it."""
    if not has_terms(task):
        return parse_query(task), iter(())
    skills, search = snapshot.catalog.skills, snapshot.catalog.get_derived_value(CatalogSearch)
    index, embedding_index = search.get_indexes(_load_enabled_model(snapshot), ignore_examples_of)

    def is_invocable(name: str) -> bool:
        return snapshot.get_denial(skills[name], "model") is None

    query = parse_query(task, lambda token: correct_token(token, index, is_invocable))
    hits = ranking.rank_skills(index, query, is_invocable, rerank_count)
    if embedding_index:
        hits = blend_hits(hits, index, embedding_index, query, is_invocable, rerank_count)
    return query, hits


def _load_enabled_model(snapshot: Snapshot) -> EmbeddingModel | None:
    """Return the configured embedding model, or None if there is none or it is not ready."""
    try:
        model = get_embeddings_options(snapshot.settings.config).model
        return load_model(model) if model else None
    except SkillsdError as error:  # `skillsd doctor` reports the message
        log_debug("embeddings.unavailable", error_code=error.code)
    except StepLimitReached:
        log_debug("embeddings.loading")
    return None


_ScoredSkills = list[tuple[str, float, tuple[str, ...]]]


def _score_skills_by_relevance(
    snapshot: Snapshot, task: str, limit: int, ignore_examples_of: str | None
) -> _ScoredSkills:
    """Return the name, confidence and matched words of the top `limit` skills for `task`."""
    query, ranked_hits = _rank_invocable_skills(snapshot, task, _RERANK_COUNT, ignore_examples_of)
    if not (top_hits := list(islice(ranked_hits, max(limit, BACKGROUND_RANK)))):
        return []
    catalog = snapshot.catalog

    def is_english_skill(name: str) -> bool:
        return not is_non_english(snapshot.get_model_description(catalog.skills[name]))

    catalog_size = catalog.get_derived_value(CatalogSearch).count_invocable_skills(snapshot)
    confidences = iter_confidences(top_hits, query, catalog_size, is_english_skill)
    return [
        (
            ranked_hit.hit.name,
            round(confidence, 4),
            ranking.list_matched_words(ranked_hit.hit, query),
        )
        for ranked_hit, confidence in zip(top_hits[:limit], confidences, strict=False)
    ]


def _score_skills_by_cosine(snapshot: Snapshot, task: str, limit: int) -> _ScoredSkills:
    """Return the name, cosine similarity and shared words of the top `limit` skills for `task`."""
    task_counts, description_counts = (
        WordCounts(task),
        snapshot.catalog.get_derived_value(_count_description_words),
    )
    scores = [
        (skill.name, score)
        for skill in snapshot.list_invocable_skills("model")
        if (score := task_counts.compute_cosine_similarity(description_counts[skill.name]))
        and snapshot.get_model_description(skill)
    ]
    scores.sort(key=lambda item: -item[1])
    return [
        (name, score, task_counts.list_shared_words(description_counts[name]))
        for name, score in scores[:limit]
    ]


def _count_description_words(catalog: Catalog) -> dict[str, WordCounts]:
    catalog.load_metadata()
    return {name: WordCounts(skill.metadata.description) for name, skill in catalog.skills.items()}

"""The confidence, from 0 to 1, that a ranked skill is the correct one for a task.

It is a logistic model, fitted to labelled prompts; docs/development/accuracy.md gives the method.
"""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

from skillsd.trigger.query import Query
from skillsd.trigger.ranking import RankedHit, Similarity, score_best_term
from skillsd.trigger.segment import SHORT_TERM_ID_MASK

_COMPETITOR_COUNT = 3
#: The score at this rank estimates what an unrelated skill of the catalog gets for the task.
BACKGROUND_RANK = 5
#: Its minimum in `background_ratio`, for catalogs with few hits.
_MIN_BACKGROUND_SCORE = 1.5
_MAX_TERM_SCORE = 6
#: A task of one token has a coherence of 1, however specific it is.
_MAX_COHERENCE = 0.7
_MIN_CATALOG_SIZE, _TYPICAL_CATALOG_SIZE, MAX_CATALOG_SIZE = 25, 50, 1000
_MIN_SUBTASK_COVERAGE = 0.15
_MAX_UNMATCHED_PROPER_NAME_WEIGHT = 2


class _Features(NamedTuple):
    """The inputs of the logistic model, or their coefficients."""

    intercept: float
    #: The BM25 score, without the bonuses for phrases, clauses and the name.
    log_term_score: float = 0
    term_score: float = 0
    #: That score without its best term.
    log_other_term_score: float = 0
    #: The score that skills are ranked by.
    log_score: float = 0
    #: The query's weight without, and with, the terms in another language than the skill.
    log_query_weight: float = 0
    log_total_weight: float = 0
    #: 0.5 for a task of one word, and near 0 for a long task.
    brevity: float = 0
    #: That times `matched_name_fraction`, for a task such as "deploy it".
    name_brevity: float = 0
    #: Positive if a catalog is under `_MIN_CATALOG_SIZE` and the head has every term of the task.
    small_catalog_brevity: float = 0
    #: The logarithm of the catalog's relative size: alone, if the head contains at most one term,
    #: times `log_term_score`, and times the fraction of the query's weight that is in another
    #: language than the skill. In a large catalog, some skill matches a word or two by chance.
    log_size: float = 0
    single_term_size: float = 0
    term_score_size: float = 0
    foreign_fraction_size: float = 0
    #: Negative, because of two equal scores, the one from fewer and rarer terms is more reliable.
    log_covered_count: float = 0
    #: The weight of the uncommon terms in the head. Negative, because near misses share a name.
    log_uncommon_weight: float = 0
    unmatched_name_weight: float = 0
    #: Negative, because it corrects for the name's share of the score.
    matched_name_fraction: float = 0
    unmatched_proper_name_weight: float = 0
    #: The skill's lead over its best competitor, and over the score at `BACKGROUND_RANK`.
    log_competitor_margin: float = 0
    log_background_margin: float = 0
    #: The competitor's lead, which is 0 for the first skill. Its coefficient is not fitted.
    log_competitor_deficit: float = 0
    #: The score at `BACKGROUND_RANK`, and its ratio to the skill's.
    log_background_score: float = 0
    background_ratio: float = 0
    #: The fields of the same names in `Similarity`.
    log_token_count: float = 0
    coherence: float = 0


_LEXICAL_COEFFICIENTS = _Features(
    intercept=1.3,
    log_term_score=4.11,
    term_score=-1.11,
    log_other_term_score=1.81,
    log_query_weight=-3.85,
    log_total_weight=2.29,
    brevity=-6.98,
    name_brevity=7.93,
    small_catalog_brevity=5.94,
    log_size=-0.74,
    term_score_size=1.44,
    foreign_fraction_size=-0.7,
    log_uncommon_weight=-0.54,
    unmatched_name_weight=-0.29,
    matched_name_fraction=-1.4,
    unmatched_proper_name_weight=-0.53,
    log_competitor_margin=0.79,
    log_background_margin=1.81,
    log_competitor_deficit=-2.5,
    log_background_score=-2.39,
)
_SEMANTIC_COEFFICIENTS = _Features(
    intercept=8.23,
    log_score=5.13,
    log_query_weight=-2.09,
    log_total_weight=2.1,
    name_brevity=6.03,
    single_term_size=-0.39,
    term_score_size=0.48,
    log_covered_count=-1.49,
    unmatched_name_weight=-0.35,
    matched_name_fraction=-2.58,
    unmatched_proper_name_weight=-0.68,
    background_ratio=-6.38,
    log_token_count=-1.85,
    coherence=-16.2,
)


class _Coverage(NamedTuple):
    """The query terms in a skill's head, and their fraction of the query's weight."""

    term_ids: set[int]
    fraction: float


def iter_confidences(
    ranked_hits: list[RankedHit],
    query: Query,
    catalog_size: int,
    is_english_skill: Callable[[str], bool],
) -> Iterator[float]:
    """Yield a non-increasing confidence for each of `ranked_hits`.

    `ranked_hits` must include at least the top `BACKGROUND_RANK` hits.
    """
    hit_coverages = [(hit, _compute_coverage(hit, query)) for hit in ranked_hits]
    background_score = (
        ranked_hits[BACKGROUND_RANK - 1].score if len(ranked_hits) >= BACKGROUND_RANK else 0
    )
    confidence = 1.0
    for ranked_hit, coverage in hit_coverages:
        competitor_scores = (
            other.score
            for other, other_coverage in hit_coverages[:_COMPETITOR_COUNT]
            if other is not ranked_hit and _has_competing_coverage(coverage, other_coverage)
        )
        foreign_ids, skill_query = query.foreign_ids - coverage.term_ids, query
        is_lexical = ranked_hit.similarity is None
        if query.foreign_ids and not is_english_skill(ranked_hit.hit.name):
            foreign_ids, skill_query = set(), _remove_translations(query, coverage.term_ids)
        elif is_lexical and not coverage.term_ids:
            foreign_ids = set()  # a match only in a skill's body is usually a coincidence
        features = _compute_features(
            ranked_hit,
            skill_query,
            coverage.term_ids,
            foreign_ids,
            competitor_score=next(competitor_scores, 0),
            background_score=background_score,
            catalog_size=catalog_size,
        )
        log_odds = math.sumprod(
            features, _LEXICAL_COEFFICIENTS if is_lexical else _SEMANTIC_COEFFICIENTS
        )
        confidence = min(confidence, (1 + math.tanh(log_odds / 2)) / 2)
        yield confidence


def _remove_translations(query: Query, covered_ids: set[int]) -> Query:
    """Return `query` without the weights of its translated terms, except those in `covered_ids`."""
    removed_ids = query.translated_ids - covered_ids
    weights = {key: weight for key, weight in query.weights.items() if key not in removed_ids}
    return query._replace(weights=weights)


def _compute_features(
    ranked_hit: RankedHit,
    query: Query,
    covered_ids: set[int],
    foreign_ids: set[int],
    *,
    competitor_score: float,
    background_score: float,
    catalog_size: int,
) -> _Features:
    """Return the features of `ranked_hit`. The terms in `foreign_ids` do not count as unmatched."""
    total_weight, foreign_weight = sum(query.weights.values()), _sum_weights(foreign_ids, query)
    query_weight = max(total_weight - foreign_weight, 1)
    brevity = 1 / (1 + query_weight)
    log_size = math.log(max(catalog_size, _MIN_CATALOG_SIZE) / _TYPICAL_CATALOG_SIZE)
    hit, foreign_fraction = ranked_hit.hit, foreign_weight / (total_weight or 1)
    log_term_score = math.log(hit.relevance_score + 0.3)
    score, similarity = max(ranked_hit.score, 1e-6), ranked_hit.similarity or Similarity()
    return _Features(
        intercept=1,
        log_term_score=log_term_score,
        term_score=min(hit.relevance_score, _MAX_TERM_SCORE),
        log_other_term_score=math.log1p(hit.relevance_score - score_best_term(hit, query)),
        log_score=math.log1p(score),
        log_query_weight=math.log1p(query_weight),
        log_total_weight=math.log1p(total_weight),
        brevity=brevity,
        name_brevity=brevity * ranked_hit.matched_name_fraction,
        small_catalog_brevity=(
            brevity * max(math.log(_MIN_CATALOG_SIZE / catalog_size), 0)
            if len(covered_ids) == len(query.weights)
            else 0
        ),
        log_size=log_size,
        single_term_size=log_size if len(covered_ids) <= 1 else 0,
        term_score_size=log_size * log_term_score,
        foreign_fraction_size=log_size * foreign_fraction,
        log_covered_count=math.log1p(len(covered_ids)),
        log_uncommon_weight=math.log1p(_sum_weights(covered_ids & query.uncommon_ids, query)),
        unmatched_name_weight=ranked_hit.unmatched_name_weight,
        matched_name_fraction=ranked_hit.matched_name_fraction,
        unmatched_proper_name_weight=min(
            _sum_weights(query.proper_name_ids - covered_ids, query),
            _MAX_UNMATCHED_PROPER_NAME_WEIGHT,
        ),
        log_competitor_margin=math.log1p(max(score - competitor_score, 0)),
        log_competitor_deficit=math.log1p(max(competitor_score - score, 0)),
        log_background_margin=math.log1p(max(score - background_score, 0)),
        log_background_score=math.log1p(max(background_score, 0)),
        background_ratio=min(max(background_score, _MIN_BACKGROUND_SCORE) / score, 1),
        log_token_count=math.log1p(similarity.token_count),
        coherence=min(similarity.coherence, _MAX_COHERENCE),
    )


def _compute_coverage(ranked_hit: RankedHit, query: Query) -> _Coverage:
    head_ids = set(ranked_hit.hit.segment.get_head_term_ids(ranked_hit.hit.skill_number))
    term_ids = {term_id for term_id in query.weights if term_id & SHORT_TERM_ID_MASK in head_ids}
    return _Coverage(term_ids, _sum_weights(term_ids, query) / (sum(query.weights.values()) or 1))


def _has_competing_coverage(first: _Coverage, second: _Coverage) -> bool:
    """Return whether `first` and `second` share a query term, or either covers too few terms.

    Skills that cover separate parts of a query do not lower each other's confidence.
    """
    is_too_small = min(first.fraction, second.fraction) <= _MIN_SUBTASK_COVERAGE
    return is_too_small or not first.term_ids.isdisjoint(second.term_ids)


def _sum_weights(term_ids: set[int], query: Query) -> float:
    return math.fsum(map(query.weights.__getitem__, term_ids))

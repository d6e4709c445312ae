"""Relevance scores of skills for a query.

The constants were fitted to labelled prompts; docs/development/accuracy.md gives the method.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from itertools import chain, islice
from typing import NamedTuple

from skillsd.trigger.index import SearchHit, SkillIndex
from skillsd.trigger.query import Query, compute_token_weights
from skillsd.trigger.segment import CLAUSE_SEPARATOR_ID, IMPACT_UNIT, MAX_IMPACT, SHORT_TERM_ID_MASK

_PHRASE_WEIGHT = 1.2
_CLAUSE_WEIGHT = 0.43
_NAME_WEIGHT = 0.4
#: A skill gains this much for each unit by which its `unmatched_name_weight` is under the maximum.
_GENERAL_NAME_WEIGHT = 0.05
_MAX_UNMATCHED_NAME_WEIGHT = 3
_MAX_MATCHED_WORDS = 8
_TEXT_SIMILARITY_WEIGHT = 4
_TOKEN_SIMILARITY_WEIGHT = 2


class Similarity(NamedTuple):
    """The cosine similarities of the embeddings of a task and a skill, with their context."""

    #: Of the two texts as wholes.
    text: float = 0.0
    #: The mean over the task's tokens, each compared with the skill's most similar token.
    tokens: float = 0.0
    #: The number of the task's tokens.
    token_count: int = 0
    #: The norm of the sum of their vectors over the sum of their norms. A lower value means more
    #: varied tokens, whose sum is less similar to any skill, so the same cosine is better evidence.
    coherence: float = 0.0


class RankedHit(NamedTuple):
    #: The score from terms alone.
    relevance_score: float
    hit: SearchHit
    #: The total weight of the terms in the skill's name that the query lacks, up to a maximum.
    unmatched_name_weight: float
    #: The fraction of the name's weight that the query contains.
    matched_name_fraction: float
    #: None unless embeddings are in use and the model has a token of the task.
    similarity: Similarity | None = None

    @property
    def score(self) -> float:
        """The score that skills are ranked by."""
        text, tokens, _, _ = self.similarity or Similarity()
        return (
            self.relevance_score
            + _TEXT_SIMILARITY_WEIGHT * text
            + _TOKEN_SIMILARITY_WEIGHT * tokens
        )


def rank_skills(
    index: SkillIndex, query: Query, is_invocable: Callable[[str], bool], rerank_count: int
) -> Iterator[RankedHit]:
    """Return every skill that satisfies `is_invocable` and shares a term with `query`, best first.

    The top `rerank_count` by term score are reranked by phrase, clause and name matches.
    """
    hits = (hit for hit in index.search_terms(query.weights) if is_invocable(hit.name))
    reranked_hits = sorted(
        iter_rescored_hits(islice(hits, rerank_count), query),
        key=lambda ranked_hit: -ranked_hit.relevance_score,
    )
    remaining_hits = (
        RankedHit(hit.relevance_score, hit, *_match_name(hit.name, query)[1:]) for hit in hits
    )
    return chain(reranked_hits, remaining_hits)


def iter_rescored_hits(hits: Iterable[SearchHit], query: Query) -> Iterator[RankedHit]:
    """Yield each of `hits` with the bonuses for its phrase, clause and name matches."""
    weights_by_short_id = {
        term_id & SHORT_TERM_ID_MASK: weight for term_id, weight in query.weights.items()
    }
    for hit in hits:
        matched_fraction, unmatched_weight, weight_fraction = _match_name(hit.name, query)
        matched_pairs = hit.segment.find_adjacent_pairs(hit.skill_number, query.pair_weights)
        phrase_weight = math.fsum(map(query.pair_weights.__getitem__, matched_pairs))
        head_ids = hit.segment.get_head_term_ids(hit.skill_number)
        bonus = (
            _PHRASE_WEIGHT * (math.sqrt(phrase_weight + 0.25) - 0.5)
            + _CLAUSE_WEIGHT * _score_best_clause(head_ids, weights_by_short_id)
            + _NAME_WEIGHT * matched_fraction**2
            + _GENERAL_NAME_WEIGHT * (_MAX_UNMATCHED_NAME_WEIGHT - unmatched_weight)
        )
        yield RankedHit(hit.relevance_score + bonus, hit, unmatched_weight, weight_fraction)


def list_matched_words(hit: SearchHit, query: Query) -> tuple[str, ...]:
    """Return the highest-weighted words of `query` that occur in the skill of `hit`."""
    matched_ids = (
        term_id for term_id in query.weights if hit.segment.get_impact(hit.skill_number, term_id)
    )
    return tuple(
        query.surface_forms[term_id] for term_id in islice(matched_ids, _MAX_MATCHED_WORDS)
    )


def score_best_term(hit: SearchHit, query: Query) -> float:
    """Return the largest contribution of one term of `query` to the score of `hit`."""
    best_score = 0.0
    for term_id, weight in query.weights.items():
        if weight * MAX_IMPACT <= best_score:  # the weights descend
            break
        best_score = max(best_score, weight * hit.segment.get_impact(hit.skill_number, term_id))
    return best_score * IMPACT_UNIT


def _score_best_clause(head_ids: Iterable[int], weights: dict[int, float]) -> float:
    """Return the highest score of any clause in `head_ids` against the query's `weights`.

    A description lists its use cases, so a query that contains a complete clause is a strong match.
    """
    best_score, clause_length, matched_weights = 0.0, 0, {}
    for term_id in head_ids:
        if term_id != CLAUSE_SEPARATOR_ID:
            clause_length += 1
            if term_id in weights:
                matched_weights[term_id] = weights[term_id]
            continue
        if matched_weights:
            best_score = max(
                best_score,
                sum(matched_weights.values()) * (len(matched_weights) / clause_length) ** 3,
            )
            matched_weights = {}
        clause_length = 0
    return best_score


def _match_name(name: str, query: Query) -> tuple[float, float, float]:
    """Compare the skill name `name` with `query`.

    Return the fraction of its terms that `query` contains, the weight of its other terms, and the
    fraction of its weight that `query` contains.
    """
    name_weights = _compute_name_weights(name)
    if not name_weights:
        return 0, 0, 0
    unmatched_weights = [
        weight for term_id, weight in name_weights.items() if term_id not in query.weights
    ]
    unmatched_weight = sum(unmatched_weights)
    return (
        1 - len(unmatched_weights) / len(name_weights),
        min(unmatched_weight, _MAX_UNMATCHED_NAME_WEIGHT),
        1 - unmatched_weight / sum(name_weights.values()),
    )


@lru_cache(maxsize=1 << 12)
def _compute_name_weights(name: str) -> dict[int, float]:
    """Return the squared IDF weight of each term ID in the skill name `name`.

    The plugin or directory prefix before a colon is ignored, because tasks rarely mention it.
    """
    weighted_tokens = compute_token_weights(name.rpartition(":")[2])
    return {token.term_id: weight**2 for token, weight in weighted_tokens}

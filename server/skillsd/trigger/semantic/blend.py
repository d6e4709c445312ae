"""Ranking by a blend of term relevance and embedding similarity."""

from collections.abc import Callable, Iterator
from itertools import chain, islice

from skillsd.trigger.index import SkillIndex
from skillsd.trigger.query import Query
from skillsd.trigger.ranking import RankedHit, iter_rescored_hits
from skillsd.trigger.semantic.index import EmbeddingIndex


def blend_hits(
    lexical_hits: Iterator[RankedHit],
    index: SkillIndex,
    embedding_index: EmbeddingIndex,
    query: Query,
    is_invocable: Callable[[str], bool],
    rerank_count: int,
) -> Iterator[RankedHit]:
    """Return the top `rerank_count` skills of each method by blended score, then the other hits."""
    task = embedding_index.embed_task(query.text)

    def add_similarity(ranked_hit: RankedHit) -> RankedHit:
        return ranked_hit._replace(similarity=task.compute_similarity(ranked_hit.hit.name))

    candidates = list(islice(lexical_hits, rerank_count))
    nearest_names = set(islice(filter(is_invocable, task.iter_nearest_names()), rerank_count))
    added_names = nearest_names - {ranked_hit.hit.name for ranked_hit in candidates}
    candidates += iter_rescored_hits(
        (index.score_skill(name, query.weights) for name in added_names), query
    )
    return chain(
        sorted(map(add_similarity, candidates), key=lambda item: (-item.score, item.hit.name)),
        (add_similarity(item) for item in lexical_hits if item.hit.name not in added_names),
    )

"""Finds skill descriptions that are too similar for triggering, without comparing every pair."""

from functools import lru_cache
from itertools import chain

from skillsd.trigger.tokenizer import split_chunks, tokenize_chunk

#: The fraction of their terms that two descriptions must have in common.
_MIN_JACCARD_SIMILARITY = 0.7
_MIN_SHARED_TERMS = 4
#: Up to this many skills, every pair is compared. Larger catalogs get as many comparisons, or
#: two neighbours per skill in each sort order.
_ALL_PAIRS_LIMIT = 100

#: A skill's name, its description as the model sees it, and its `paths`.
type SkillDescription = tuple[str, str, tuple[str, ...]]


@lru_cache(maxsize=1 << 14)
def _compute_chunk_term_ids(chunk: bytes) -> tuple[int, ...]:
    return tuple(token.term_id for token in tokenize_chunk(chunk))


def _compute_term_ids(text: str) -> list[int]:
    return list(chain.from_iterable(map(_compute_chunk_term_ids, split_chunks(text))))


def _has_distinct_term_in_name(skill: SkillDescription, other_skill: SkillDescription) -> bool:
    """Return whether `skill` has a word in its description and name that `other_skill` lacks.

    The word may be a substring of the name, as `drive` is of `googledrive`.
    """
    own_name, other_name = (b"".join(split_chunks(name)) for name, _, _ in (skill, other_skill))
    distinct_words = set(split_chunks(skill[1])).difference(split_chunks(other_skill[1]))
    return any(
        len(word) > 3 and word in own_name and word not in other_name for word in distinct_words
    )


def find_near_duplicates(skills: list[SkillDescription]) -> dict[int, int]:
    """Map the index of each of `skills` that has a near duplicate to the index of one of them.

    Descriptions that differ in a few terms start or end alike, so they are adjacent when sorted by
    their terms, forwards or backwards. Only such neighbours are compared.
    """
    sequences = [_compute_term_ids(description) for _, description, _ in skills]
    term_sets = [frozenset(sequence) for sequence in sequences]
    duplicates: dict[int, int] = {}

    def is_duplicate_pair(index: int, other_index: int) -> bool:
        # "…for Python" and "…for Java" differ only in their topic, which their names also contain.
        name_terms = set(_compute_term_ids(skills[index][0])) ^ set(
            _compute_term_ids(skills[other_index][0])
        )
        differs_in_name_term = any(
            sequences[index].count(term) != sequences[other_index].count(term)
            for term in name_terms
        )
        if (
            len(term_sets[index] & term_sets[other_index]) < _MIN_SHARED_TERMS
            and term_sets[index] != term_sets[other_index]
        ):
            return False
        if differs_in_name_term or skills[index][2] != skills[other_index][2]:
            return False
        return not (
            _has_distinct_term_in_name(skills[index], skills[other_index])
            or _has_distinct_term_in_name(skills[other_index], skills[index])
        )

    is_small = len(skills) <= _ALL_PAIRS_LIMIT
    max_distance = len(skills) if is_small else max(2, _ALL_PAIRS_LIMIT**2 // 4 // len(skills))
    nonempty_indexes = [index for index, sequence in enumerate(sequences) if sequence]
    directions = (1,) if is_small else (1, -1)
    for direction in directions:
        sorted_indexes = sorted(nonempty_indexes, key=lambda index: sequences[index][::direction])
        for distance in range(1, max_distance + 1):
            for index, other_index in zip(sorted_indexes, sorted_indexes[distance:], strict=False):
                shared_count = len(term_sets[index] & term_sets[other_index])
                if shared_count < _MIN_JACCARD_SIMILARITY * (
                    len(term_sets[index]) + len(term_sets[other_index]) - shared_count
                ):
                    continue
                if not (index in duplicates and other_index in duplicates) and is_duplicate_pair(
                    index, other_index
                ):
                    duplicates.setdefault(index, other_index)
                    duplicates.setdefault(other_index, index)
    return duplicates

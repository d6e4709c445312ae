"""An immutable inverted index over skills numbered from 0, stored as six flat arrays.

Binary layout of `SegmentArrays`, for T distinct terms and N skills, in native byte order:

    term_ids         uint32[T]       term IDs, ascending
    posting_starts   uint32[T + 1]   the postings of `term_ids[t]` are at indexes
                                     `posting_starts[t]` up to `posting_starts[t + 1]`
    postings         uint32[]        `skill_number << 6 | impact`, ascending within a term;
                                     `impact` is the BM25 term weight in `IMPACT_UNIT`s, 0 to 63
    sequences        uint16[]        the low 16 bits of each term ID in text order, skill after
                                     skill; `CLAUSE_SEPARATOR_ID` ends the name and each clause
    sequence_starts  uint32[2N + 1]  for skill n, entry 2n is the index in `sequences` of its head
                                     (all but the body), 2n + 1 of its body, 2n + 2 of its end
    words            bytes           the unstemmed ASCII words of the heads, each between line
                                     feeds, in tab-separated groups whose index is their length;
                                     each has postings of impact 0 under `make_word_id`

A search sums `weight * impact` in one big integer that has a 16-bit lane for each skill. Query
weights are scaled so that no lane exceeds 0xFFFF, so no addition carries into the next lane.
The arrays exist only in cache files, which a code change invalidates, so they have no version.
"""

import sys
from array import array
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache, partial
from typing import NamedTuple
from zlib import crc32

# A posting is a skill's number, then six bits for the term's impact on that skill.
IMPACT_BITS = 6
MAX_IMPACT = _IMPACT_MASK = (1 << IMPACT_BITS) - 1
FULL_TEXT_WEIGHT = 0.6
IMPACT_UNIT = (1 + FULL_TEXT_WEIGHT) / _IMPACT_MASK
# A term that occurs in more than 1 in this many skills is faster to add as a dense column.
_COLUMN_DENSITY = 32
_COLUMN_CACHE_SIZE = 1024
_MAX_AFFIX_LENGTH = 4
SHORT_TERM_ID_MASK = 0xFFFF
#: The ID in `sequences` that ends the name and each clause of the description.
CLAUSE_SEPARATOR_ID = 0
_NONZERO_TO_ONE_TABLE = bytes(1) + bytes([1]) * 255
LOW_HALF_INDEX, _HIGH_HALF_INDEX = (0, 1) if sys.byteorder == "little" else (1, 0)


class SkillText(NamedTuple):
    name: str
    description: str = ""
    body: str = ""
    #: The values of `trigger`, `triggers` and `tags`.
    keywords: tuple[str, ...] = ()
    #: The prompts that should trigger the skill.
    examples: tuple[str, ...] = ()


class SegmentArrays(NamedTuple):
    """The stored form of a segment. The module docstring gives the layout."""

    #: The sorted term IDs, and the index at which each term's postings start.
    term_ids: bytes
    posting_starts: bytes
    postings: bytes
    #: The low 16 bits of each skill's term IDs in text order, and the indexes at which its head
    #: (the name and description) and its body start.
    sequences: bytes
    sequence_starts: bytes
    words: bytes


EMPTY_ARRAYS = SegmentArrays(b"", bytes(4), b"", b"", bytes(4), b"")


def make_word_id(word: str) -> int:
    """Return the ID under which the skills with the unstemmed `word` in their head are listed."""
    return crc32(f"={word}".encode())


def make_pair_id(first_id: int, second_id: int) -> bytes:
    """Return the bytes of `first_id` followed by `second_id` in `sequences`."""
    return array("H", (first_id & SHORT_TERM_ID_MASK, second_id & SHORT_TERM_ID_MASK)).tobytes()


def quantize_weights(weights: dict[int, float]) -> tuple[dict[int, int], float]:
    """Return `weights` as integers, and the relevance score of one unit of the integer score.

    The weights are scaled so that no skill's integer score exceeds 16 bits.
    """
    scale = (0xFFFF / _IMPACT_MASK - len(weights) / 2) / sum(weights.values())
    return {
        term_id: round(weight * scale) for term_id, weight in weights.items()
    }, IMPACT_UNIT / scale


class Segment:
    """A searchable view of `SegmentArrays`."""

    def __init__(self, arrays: SegmentArrays) -> None:
        term_ids = memoryview(arrays.term_ids).cast("I")
        posting_starts = memoryview(arrays.posting_starts).cast("I")
        self._postings = memoryview(arrays.postings).cast("I")
        self._sequences = memoryview(arrays.sequences).cast("H")
        self._sequence_starts = memoryview(arrays.sequence_starts).cast("I")
        self._skill_count = len(self._sequence_starts) // 2
        self._words_by_length = arrays.words.decode().split("\t")
        # Not bound methods: caching those would create a reference cycle with the segment.
        self._get_column = lru_cache(_COLUMN_CACHE_SIZE)(
            partial(_build_column, self._postings, self._skill_count)
        )
        self._get_posting_span = lru_cache(1 << 14)(
            partial(_find_posting_span, term_ids, posting_starts)
        )

    def iter_scores_descending(self, weights: dict[int, int]) -> Iterator[tuple[int, int]]:
        """Return `(score, skill_number)` for each skill with a term in `weights`, highest first.

        `weights` must come from `quantize_weights`. Scores are 16-bit lanes of one big integer, so
        one addition updates every skill. NumPy could do the same, but importing it exceeds the time
        budget of the entire hook process.
        """
        lanes = array("H", bytes(2 * self._skill_count))
        columns: defaultdict[int, int] = defaultdict(int)
        for term_id, weight in weights.items():
            start, end = self._get_posting_span(term_id)
            if (end - start) * _COLUMN_DENSITY > self._skill_count:
                columns[weight] += self._get_column(start, end)
            else:
                for posting in self._postings[start:end]:
                    lanes[posting >> IMPACT_BITS] += weight * (posting & _IMPACT_MASK)
        totals = int.from_bytes(lanes, sys.byteorder)
        totals += sum(weight * column for weight, column in columns.items())
        return _iter_lanes_descending(totals.to_bytes(2 * self._skill_count, sys.byteorder))

    def get_impact(self, skill_number: int, term_id: int) -> int:
        """Return the impact of `term_id` on the skill `skill_number`, or 0 if it lacks the term."""
        start, end = self._get_posting_span(term_id)
        index = bisect_left(self._postings, skill_number << IMPACT_BITS, start, end)
        has_posting = index < end and self._postings[index] >> IMPACT_BITS == skill_number
        return self._postings[index] & _IMPACT_MASK if has_posting else 0

    def iter_skill_numbers(self, term_id: int) -> Iterator[int]:
        """Return the numbers of the skills that contain `term_id`."""
        start, end = self._get_posting_span(term_id)
        return (posting >> IMPACT_BITS for posting in self._postings[start:end])

    def iter_similar_words(self, word: str, max_distance: int) -> Iterator[str]:
        """Yield the words of about the length of `word` that start or end as it does.

        These include every word within one edit of `word`, and most within two.
        """
        affix_length = min((len(word) - 1) // 2, _MAX_AFFIX_LENGTH)
        prefix, suffix = f"\n{word[:affix_length]}", f"{word[-affix_length:]}\n"
        for length in range(len(word) - max_distance, len(word) + max_distance + 1):
            words = "".join(self._words_by_length[length : length + 1])
            for affix, offset in ((prefix, 1), (suffix, affix_length - length)):
                index = -1
                while (index := words.find(affix, index + 1)) >= 0:
                    yield words[index + offset : index + offset + length]

    def get_head_term_ids(self, skill_number: int) -> Iterable[int]:
        """Return the 16-bit term IDs of the name and description of the skill `skill_number`."""
        start, end = self._sequence_starts[2 * skill_number : 2 * skill_number + 2]
        return self._sequences[start:end]

    def find_adjacent_pairs(self, skill_number: int, pair_ids: Iterable[bytes]) -> Iterator[bytes]:
        """Return those of `pair_ids` whose two terms are adjacent in the skill `skill_number`."""
        start, _, end = self._sequence_starts[2 * skill_number : 2 * skill_number + 3]
        # A match at an odd offset is as improbable as a collision of IDs.
        return filter(self._sequences[start:end].tobytes().__contains__, pair_ids)


def _find_posting_span(
    term_ids: memoryview, posting_starts: memoryview, term_id: int
) -> tuple[int, int]:
    """Return the start and end index of the postings of `term_id`, or `(0, 0)` if it has none."""
    index = bisect_left(term_ids, term_id)
    if index == len(term_ids) or term_ids[index] != term_id:
        return 0, 0
    return posting_starts[index], posting_starts[index + 1]


def _build_column(postings: memoryview, skill_count: int, start: int, end: int) -> int:
    """Return the impacts of `postings[start:end]` as one integer with a 16-bit lane per skill."""
    lanes = array("H", bytes(2 * skill_count))
    for posting in postings[start:end]:
        lanes[posting >> IMPACT_BITS] = posting & _IMPACT_MASK
    return int.from_bytes(lanes, sys.byteorder)


def _iter_lanes_descending(packed: bytes) -> Iterator[tuple[int, int]]:
    """Yield `(score, skill_number)` for each non-zero 16-bit lane of `packed`, highest first.

    Lanes are bucketed by their high byte with byte searches, and each bucket is sorted lazily.
    """
    scores, high_bytes = memoryview(packed).cast("H"), packed[_HIGH_HALF_INDEX::2]

    def sort_skills_by_score(skill_numbers: list[int]) -> Iterator[tuple[int, int]]:
        skill_numbers.sort(key=scores.__getitem__, reverse=True)
        return zip(map(scores.__getitem__, skill_numbers), skill_numbers, strict=True)

    for high_byte in range(255, 0, -1):
        if high_byte in high_bytes:
            yield from sort_skills_by_score(_find_byte_indexes(high_bytes, high_byte))
    nonzero_numbers = _find_byte_indexes(
        packed[LOW_HALF_INDEX::2].translate(_NONZERO_TO_ONE_TABLE), 1
    )
    yield from sort_skills_by_score(
        [skill_number for skill_number in nonzero_numbers if not high_bytes[skill_number]]
    )


def _find_byte_indexes(data: bytes, byte: int) -> list[int]:
    indexes, index = [], data.find(byte)
    while index >= 0:
        indexes.append(index)
        index = data.find(byte, index + 1)
    return indexes

"""Construction of a segment's arrays from the text of skills."""

import re
from array import array
from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import reduce
from itertools import accumulate, pairwise
from operator import iadd

from skillsd.trigger.segment import (
    CLAUSE_SEPARATOR_ID,
    FULL_TEXT_WEIGHT,
    IMPACT_BITS,
    IMPACT_UNIT,
    LOW_HALF_INDEX,
    SegmentArrays,
    SkillText,
    make_word_id,
)
from skillsd.trigger.tokenizer import split_chunks, tokenize_chunk

_MAX_BODY_LENGTH = 4000
_WORD_LENGTHS = range(4, 25)
#: The impact of a keyword or a term in an example. Their number does not dilute the description.
_HINT_IMPACT = 0.5
# "Do not use for X" must not make the skill match X.
_EXCLUSION_PATTERN = re.compile(
    r"(?i)\b(?:do not|don['’]t|never|not)\s+"
    r"(?:use|trigger|invoke|activate|load|for|intended|when|meant)\b"
    r".*?(?:(?=[.!?](?<!\be\.g\.)(?<!\bi\.e\.)(?!\S)|[;,] use (?:it )?(?:for|when)\b)|$)"
)
_CLAUSE_END_PATTERN = re.compile(
    r"""[,.;:!?](?!\S)|["“”«»「」()—，。、；：！？]| or |'(?<!\w')|'(?!\w)"""
)
_CLAUSE_SEPARATOR = " ¶ "


class Vocabulary(dict[bytes, tuple[int, ...]]):
    """A cache of the term IDs of each text chunk from `split_chunks`, filled on first lookup."""

    def __init__(self) -> None:
        super().__init__(dict.fromkeys(split_chunks(_CLAUSE_SEPARATOR), (CLAUSE_SEPARATOR_ID,)))

    def __missing__(self, chunk: bytes) -> tuple[int, ...]:
        self[chunk] = term_ids = tuple(token.term_id for token in tokenize_chunk(chunk))
        return term_ids

    def get_term_ids(self, text: str) -> list[int]:
        return reduce(iadd, map(self.__getitem__, split_chunks(text)), [])


def build_arrays(
    texts: Iterable[SkillText], vocabulary: Vocabulary, first_number: int = 0
) -> SegmentArrays:
    """Return the segment arrays for `texts`.

    Skills are numbered from `first_number`, so that `merge_batches` can combine the results.
    """
    postings: defaultdict[int, list[int]] = defaultdict(list)
    word_postings: defaultdict[bytes, list[int]] = defaultdict(list)
    sequences = array("I")
    lengths: list[int] = []
    for skill_number, text in enumerate(texts, first_number):
        head = _join_clauses((*text.name.split(":"), remove_exclusions(text.description)))
        hints = _join_clauses((*map(remove_exclusions, text.keywords), *text.examples))
        head_ids, hint_ids = vocabulary.get_term_ids(head), vocabulary.get_term_ids(hints)
        body_ids = vocabulary.get_term_ids(text.body[:_MAX_BODY_LENGTH])
        _add_postings(postings, skill_number, head_ids, hint_ids, body_ids)
        sequences.fromlist(head_ids + hint_ids + body_ids)
        lengths += (len(head_ids) + len(hint_ids), len(body_ids))
        for chunk in set(split_chunks(head + hints)):
            word_postings[chunk].append(skill_number << IMPACT_BITS)
    words = [
        chunk.decode() for chunk in word_postings if chunk.isalpha() and len(chunk) in _WORD_LENGTHS
    ]
    for word in words:
        word_id = make_word_id(word)
        # Sorted, because the ID may collide with that of a term.
        postings[word_id] = sorted(postings[word_id] + word_postings[word.encode()])
    term_ids = sorted(postings)
    return SegmentArrays(
        array("I", term_ids).tobytes(),
        _pack_start_offsets(len(postings[term_id]) for term_id in term_ids),
        array("I", reduce(iadd, map(postings.__getitem__, term_ids), [])).tobytes(),
        array("H", sequences.tobytes())[LOW_HALF_INDEX::2].tobytes(),
        _pack_start_offsets(lengths),
        _pack_words(words),
    )


def merge_batches(batches: list[SegmentArrays]) -> SegmentArrays:
    """Return the arrays of one segment from `batches`, whose skill numbers are consecutive."""
    postings: defaultdict[int, array[int]] = defaultdict(lambda: array("I"))
    lengths: list[int] = []
    for batch in batches:
        batch_postings, spans = (
            array("I", batch.postings),
            pairwise(array("I", batch.posting_starts)),
        )
        for term_id, (start, end) in zip(array("I", batch.term_ids), spans, strict=True):
            postings[term_id] += batch_postings[start:end]
        lengths += (end - start for start, end in pairwise(array("I", batch.sequence_starts)))
    term_ids = sorted(postings)
    return SegmentArrays(
        array("I", term_ids).tobytes(),
        _pack_start_offsets(len(postings[term_id]) for term_id in term_ids),
        b"".join(map(postings.pop, term_ids)),
        b"".join(batch.sequences for batch in batches),
        _pack_start_offsets(lengths),
        _pack_words({word for batch in batches for word in batch.words.decode().split()}),
    )


def remove_exclusions(description: str) -> str:
    """Return `description` without clauses such as "Do not use for X"."""
    return _EXCLUSION_PATTERN.sub(" ", description)


def _join_clauses(texts: Iterable[str]) -> str:
    """Return `texts` with a clause separator after each text and each clause in it."""
    return "".join(
        _CLAUSE_END_PATTERN.sub(_CLAUSE_SEPARATOR, text) + _CLAUSE_SEPARATOR for text in texts
    )


def _pack_words(words: Iterable[str]) -> bytes:
    groups = [[""] for _ in range(_WORD_LENGTHS.stop)]
    for word in sorted(words):
        groups[len(word)].append(word)
    return "\t".join("\n".join(group) + "\n" for group in groups).encode()


def _add_postings(
    postings: defaultdict[int, list[int]],
    skill_number: int,
    head_ids: list[int],
    hint_ids: list[int],
    body_ids: list[int],
) -> None:
    """Append a posting to `postings` for each term of the skill `skill_number`.

    The impact is BM25 over `head_ids` (the name and description) plus BM25 over those and
    `body_ids`. Lengths are normalized by those of a typical public skill, not the installed skills.
    A term in `hint_ids` (the keywords and examples) counts like one in a typical description.
    """
    head_counts, full_text_counts = Counter(head_ids), Counter(head_ids + hint_ids + body_ids)
    del full_text_counts[CLAUSE_SEPARATOR_ID]
    separator_count = head_counts[CLAUSE_SEPARATOR_ID]
    head_damping = 0.13 + 0.87 * (len(head_ids) - head_counts.pop(CLAUSE_SEPARATOR_ID)) / 44
    full_text_damping = 0.45 + 0.3 * (len(head_ids) + len(body_ids) - separator_count) / 400
    posting_base = skill_number << IMPACT_BITS
    impacts = {
        count: FULL_TEXT_WEIGHT * count / (count + full_text_damping)
        for count in set(full_text_counts.values())
    }
    head_impacts = {
        term_id: count / (count + head_damping) for term_id, count in head_counts.items()
    }
    for term_id in set(hint_ids) - {CLAUSE_SEPARATOR_ID}:
        head_impacts[term_id] = max(head_impacts.get(term_id, 0), _HINT_IMPACT)
    for term_id, head_impact in head_impacts.items():
        impact = head_impact + impacts[full_text_counts.pop(term_id)]
        postings[term_id].append(posting_base + round(impact / IMPACT_UNIT))
    postings_by_count = {
        count: posting_base + round(impact / IMPACT_UNIT) for count, impact in impacts.items()
    }
    for term_id, count in full_text_counts.items():
        postings[term_id].append(postings_by_count[count])


def _pack_start_offsets(lengths: Iterable[int]) -> bytes:
    return array("I", accumulate(lengths, initial=0)).tobytes()

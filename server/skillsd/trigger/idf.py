"""Inverse document frequency (IDF) weights of terms.

The weights are fixed rather than counted from the installed skills. Scores therefore do not
depend on the catalog's size, and no skill, hidden or not, changes another's relevance score.
"""

import math
import os
from functools import cache, lru_cache

from skillsd.trigger.tokenizer import Token

COUNTS_PATH = os.path.join(os.path.dirname(__file__), "word_counts.txt")
_SMOOTHING = 2
_TYPICAL_IDF = 3.67
_IDF_EXPONENT = 0.55
#: A term that skills repeat is a topic. This is added to the fraction of them that repeat it.
_BASE_TOPIC_FACTOR = 0.75
_PRIOR_REPEATED_COUNT, _PRIOR_COUNT = 1.5, 5
#: The factor for a term outside the general vocabulary, which is usually a name.
_UNCOMMON_TERM_FACTOR = 1.2
_NUMBER_WEIGHT = 0.5
# Fragments overlap, and some span two words.
_FRAGMENT_WEIGHT = 0.8


def compute_idf_weight(token: Token) -> float:
    """Return the weight of `token`, which is about 1 for a typical technical term.

    A common word such as `use` has a lower weight, and a product name a higher one.
    """
    if token.is_fragment:
        return _FRAGMENT_WEIGHT
    if token.stem.isdigit():
        return _NUMBER_WEIGHT
    return _find_weight(token.stem) or _compute_weight(0, 0) * _UNCOMMON_TERM_FACTOR


def is_common_term(token: Token) -> bool:
    """Return whether `token` is in the general vocabulary of public skills."""
    return _find_weight(token.stem) is not None


@lru_cache(maxsize=1 << 14)
def _find_weight(stem: str) -> float | None:
    """Return the weight of `stem` if the table has it. A search is faster than parsing it all."""
    _, rows = _read_table()
    if not stem.isascii() or stem.isdigit() or (offset := rows.find(f" {stem} ")) < 0:
        return None
    count, repeated_count, *_ = rows[rows.rfind("\n", 0, offset) + 1 : offset].split(maxsplit=2)
    return _compute_weight(int(count), int(repeated_count))


def _compute_weight(count: int, repeated_count: int) -> float:
    """Return the weight of a stem that `count` skills have and `repeated_count` skills repeat."""
    skill_count, _ = _read_table()
    relative_idf = math.log(skill_count / (count + _SMOOTHING)) / _TYPICAL_IDF
    repeated_fraction = (repeated_count + _PRIOR_REPEATED_COUNT) / (count + _PRIOR_COUNT)
    return math.pow(relative_idf, _IDF_EXPONENT) * (_BASE_TOPIC_FACTOR + repeated_fraction)


@cache
def _read_table() -> tuple[int, str]:
    """Return the skill count in `COUNTS_PATH`, and its rows with a space after each stem."""
    with open(COUNTS_PATH, encoding="utf-8") as file:
        skill_count = next(line for line in file if not line.startswith("#"))
        return int(skill_count), file.read().replace("\n", " \n")

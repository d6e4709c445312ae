"""The baseline scorer: cosine similarity of the word counts of a task and a description."""

import math
import re
from collections import Counter

_PUNCTUATION_PATTERN = re.compile(r"[^\w\s]")


class WordCounts:
    def __init__(self, text: str) -> None:
        self._counts = Counter(_PUNCTUATION_PATTERN.sub("", text.lower()).split())
        self._norm = math.sqrt(sum(count * count for count in self._counts.values()))

    def list_shared_words(self, other: WordCounts) -> tuple[str, ...]:
        return tuple(word for word in self._counts if word in other._counts)

    def compute_cosine_similarity(self, other: WordCounts) -> float:
        shared_words = self._counts.keys() & other._counts.keys()
        dot_product = sum(self._counts[word] * other._counts[word] for word in shared_words)
        return dot_product / (self._norm * other._norm) if dot_product else 0.0

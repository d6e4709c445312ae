"""The search index of a catalog, cached across processes and updated before each use.

It has two segments, each an atomically written cache file: a large one, and a small one for
the skills that changed since. An entry is valid only while its skill's file is unchanged, so
stale, current and missing cache files give the same results, and processes need no lock.
"""

import heapq
import os
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import compress
from typing import NamedTuple
lazy from copy import copy

import Stemmer

from skillsd.system.cache import CacheFile
from skillsd.system.log import log_debug
from skillsd.trigger.segment import (
    EMPTY_ARRAYS,
    Segment,
    SegmentArrays,
    SkillText,
    quantize_weights,
)
lazy from skillsd.system.parallel import parallel_map
lazy from skillsd.trigger.index_builder import Vocabulary, build_arrays, merge_batches

#: The large segment is rebuilt when more than this fraction of the skills has changed.
REBUILD_FRACTION = 1 / 8
_BATCH_SIZE = 1000
_STEMMER_VERSION = Stemmer.version()
_SOURCE_PACKAGES = ("trigger", "format")


class SearchHit(NamedTuple):
    relevance_score: float
    name: str
    segment: Segment
    skill_number: int


class _VersionedSegment(NamedTuple):
    """A segment with the name and indexed version of each skill, by skill number."""

    #: Sorted, so that ties break the same way however the skills are split between segments.
    names: list[str]
    versions: list[int]
    segment: Segment


# The large segment that this process used last, so that an edit does not load it again.
_large_segment_cache: dict[str, _VersionedSegment] = {}


class SkillIndex:
    """A term index over skills, made of a large segment and a small one for recent changes."""

    def __init__(
        self,
        library_key: str,
        project_key: str,
        versions: dict[str, int],
        read_text: Callable[[str], SkillText],
    ) -> None:
        """Load the segments from the cache, and rebuild those that are stale.

        `library_key` and `project_key` are the cache keys of the large and the small segment.
        `versions` maps each skill's name to a number that changes whenever its text does.
        `read_text` returns the text for a skill's name.
        """
        self._versions, self._read_text = versions, read_text
        large_file = CacheFile("index", library_key, _SOURCE_PACKAGES)
        small_file = CacheFile("index-edits", project_key, _SOURCE_PACKAGES)
        large_segment = _large_segment_cache.get(large_file.path) or _load_segment(large_file)
        validity_mask = self._compute_validity_mask(large_segment)
        changed_names = versions.keys() - compress(large_segment.names, validity_mask)
        if max(len(changed_names), validity_mask.count(False)) > len(versions) * REBUILD_FRACTION:
            large_segment = self._build_segment(sorted(versions), large_file)
            validity_mask, changed_names = self._compute_validity_mask(large_segment), set()
        self._segments = [(large_segment, validity_mask)]
        if changed_names:
            small_segment = _load_segment(small_file)
            if set(small_segment.names) != changed_names or not all(
                self._compute_validity_mask(small_segment)
            ):
                small_segment = self._build_segment(sorted(changed_names), small_file)
            self._segments.append((small_segment, self._compute_validity_mask(small_segment)))
        _large_segment_cache.clear()
        _large_segment_cache[large_file.path] = large_segment

    def search_terms(self, weights: dict[int, float]) -> Iterator[SearchHit]:
        """Return the skills that contain a term in `weights`, by descending score, then name."""
        if not weights:
            return iter(())
        integer_weights, score_unit = quantize_weights(weights)

        def iter_hits(
            versioned_segment: _VersionedSegment, validity_mask: list[bool]
        ) -> Iterator[SearchHit]:
            for score, skill_number in versioned_segment.segment.iter_scores_descending(
                integer_weights
            ):
                if validity_mask[skill_number]:
                    yield SearchHit(
                        score * score_unit,
                        versioned_segment.names[skill_number],
                        versioned_segment.segment,
                        skill_number,
                    )

        hit_iterators = (
            iter_hits(versioned_segment, validity_mask)
            for versioned_segment, validity_mask in self._segments
        )
        return heapq.merge(*hit_iterators, key=lambda hit: (-hit.relevance_score, hit.name))

    def score_skill(self, name: str, weights: dict[int, float]) -> SearchHit:
        """Return the hit that `search_terms` gives for the skill `name`, or one with score 0."""
        integer_weights, score_unit = quantize_weights(weights) if weights else ({}, 0.0)
        for (names, _, segment), validity_mask in self._segments:
            number = bisect_left(names, name)
            if names[number : number + 1] == [name] and validity_mask[number]:
                score = sum(
                    weight * segment.get_impact(number, term_id)
                    for term_id, weight in integer_weights.items()
                )
                return SearchHit(score * score_unit, name, segment, number)
        raise KeyError(name)

    def iter_names_with_term(self, term_id: int) -> Iterator[str]:
        """Yield the names of the skills that contain `term_id`."""
        for (names, _, segment), validity_mask in self._segments:
            for skill_number in segment.iter_skill_numbers(term_id):
                if validity_mask[skill_number]:
                    yield names[skill_number]

    def iter_similar_words(self, word: str, max_distance: int) -> Iterator[str]:
        """Yield the candidate corrections of `word`, including words of outdated entries."""
        for (_, _, segment), _ in self._segments:
            yield from segment.iter_similar_words(word, max_distance)

    def copy_with_text(self, text: SkillText) -> SkillIndex:
        """Return an in-memory copy of this index in which the skill `text.name` has `text`."""
        index = copy(self)
        index._segments = [
            (
                entry,
                [
                    is_valid and name != text.name
                    for name, is_valid in zip(entry.names, mask, strict=True)
                ],
            )
            for entry, mask in self._segments
        ]
        segment = Segment(build_arrays([text], Vocabulary()))
        index._segments.append((_VersionedSegment([text.name], [0], segment), [True]))
        return index

    def _compute_validity_mask(self, versioned_segment: _VersionedSegment) -> list[bool]:
        """Return, for each skill in `versioned_segment`, whether its indexed version is current."""
        current_versions = map(self._versions.get, versioned_segment.names)
        return [
            version == indexed_version
            for version, indexed_version in zip(
                current_versions, versioned_segment.versions, strict=True
            )
        ]

    def _build_segment(self, names: list[str], file: CacheFile) -> _VersionedSegment:
        """Index the skills in `names`, save the segment to `file` and return it."""
        versions = [self._versions[name] for name in names]
        batch_starts = range(0, len(names), _BATCH_SIZE)
        log_debug("index.building", path=file.path, skill_count=len(names))

        if len(batch_starts) > 1:
            build_batches = partial(_build_batches, self._read_text, file.path, names, versions)
            batches = parallel_map(build_batches, batch_starts, min_chunk_size=1)
            arrays = merge_batches([SegmentArrays(*batch) for batch in batches])
        else:
            arrays = build_arrays(map(self._read_text, names), Vocabulary())
        file.save_value({_STEMMER_VERSION: (names, versions, tuple(arrays))})
        for start in batch_starts:
            with suppress(OSError):
                os.unlink(_get_batch_file(file.path, start).path)
        return _VersionedSegment(names, versions, Segment(arrays))


def _get_batch_file(segment_path: str, start: int) -> CacheFile:
    return CacheFile("index-batches", f"{segment_path}-{start}", _SOURCE_PACKAGES)


def _build_batches(
    read_text: Callable[[str], SkillText],
    segment_path: str,
    names: list[str],
    versions: list[int],
    batch_starts: Sequence[int],
) -> list[tuple[bytes, ...]]:
    """Return the arrays of the batch at each of `batch_starts`, from its cache file if valid.

    Batches are cached until the segment is saved, so a killed process loses little work.
    """
    batches, vocabulary = [], Vocabulary()
    for start in batch_starts:
        batch_slice, file = slice(start, start + _BATCH_SIZE), _get_batch_file(segment_path, start)
        key, arrays = file.load_value() or (None, ())
        if key != (expected_key := (_STEMMER_VERSION, names[batch_slice], versions[batch_slice])):
            arrays = tuple(build_arrays(map(read_text, names[batch_slice]), vocabulary, start))
            file.save_value((expected_key, arrays))
        batches.append(arrays)
    return batches


def _load_segment(file: CacheFile) -> _VersionedSegment:
    """Return the segment cached in `file`, or an empty one if there is no usable cache."""
    names, versions, arrays = (file.load_value() or {}).get(_STEMMER_VERSION) or (
        [],
        [],
        EMPTY_ARRAYS,
    )
    return _VersionedSegment(names, versions, Segment(SegmentArrays(*arrays)))

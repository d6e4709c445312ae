"""RE2 patterns over UTF-8 bytes, which match in linear time on any input.

The rules also use Python's `re` on short slices. Those patterns are compiled on first use, because
a clean file needs none and compiling them all would slow every start.
"""

import re
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any, Protocol

import re2

#: Searching again after each match could take quadratic time, so matches are limited.
MATCH_LIMIT = 200
#: Precedes the text that a `PrefilterSet` searches, and is the `\W` before its first word.
_SENTINEL = b"\0"

#: Shell whitespace, and one character of a command or line, including line continuations.
SHELL_WHITESPACE_PATTERN = r"(?:[ \t]|\\\n|\$\{?IFS\}?)"
COMMAND_CHARACTER_PATTERN = r"(?:[^\n|]|\\\n)"
LINE_CHARACTER_PATTERN = r"(?:[^\n]|\\\n|\|\s*\n)"
#: Whitespace in prose, including Markdown emphasis markers.
PROSE_WHITESPACE_PATTERN = r"(?:[\s*_]|\xc2\xa0|\n>)+"
APOSTROPHE_PATTERN = r"(?:'|\xe2\x80\x99)?"


class MatchLimitError(Exception):
    """Raised when a pattern exceeds `limit` matches. `span` is the first excess match."""

    def __init__(self, span: tuple[int, int], limit: int) -> None:
        super().__init__(
            f"The match at byte offset {span[0]} exceeds the limit of {limit} matches."
        )
        self.span = span


class Match(Protocol):
    """The subset of an RE2 match object that the rules use."""

    def span(self, group: int = 0) -> tuple[int, int]: ...
    def group(self, group: int = 0) -> bytes: ...


def _build_re2_options() -> Any:
    options = re2.Options()
    options.encoding = re2.Options.Encoding.LATIN1
    options.log_errors = False
    return options


def build_program_pattern(*names: str) -> str:
    """Return a pattern for `names` even if quotes or backslashes split them: `c\\url`, `'cu'rl`."""
    return "(?:" + "|".join("['\"\\\\]*".join(map(re.escape, name)) for name in names) + ")"


def build_phrase_pattern(phrase: str) -> str:
    """Return a pattern for `phrase` in which a space is any whitespace and `'` any apostrophe."""
    return phrase.replace("'", APOSTROPHE_PATTERN).replace(" ", PROSE_WHITESPACE_PATTERN)


def _build_source(pattern: str, case_sensitive: bool) -> bytes:
    return f"(?m{'' if case_sensitive else 'i'}:{pattern})".encode()


class Prefilter:
    """Short patterns, of which one must occur in a text for a longer pattern to match it.

    Each keyword should start with a literal, optionally after `\\b`, so that RE2 merges them into
    a trie. Otherwise building its DFA takes several times as long as the search.
    """

    def __init__(self, *keywords: str, case_sensitive: bool = False) -> None:
        # A leading assertion would double the number of DFA states.
        self.sources = [
            _build_source(re.sub(r"^\\[bB]", r"\\W", keyword), case_sensitive)
            for keyword in keywords
        ]


class Pattern:
    """An alternation of RE2 patterns, compiled on first use.

    ASCII letters match in either case unless `case_sensitive` is set. `ScanInput.iter_matches`
    skips a text that `prefilter` does not match.
    """

    def __init__(
        self, *alternatives: str, prefilter: Prefilter | None = None, case_sensitive: bool = False
    ) -> None:
        self.source = _build_source("|".join(alternatives), case_sensitive)
        self.prefilter = prefilter

    @cached_property
    def _compiled(self) -> Any:
        return re2.compile(self.source, _build_re2_options())

    def find_match(self, data: bytes) -> Match | None:
        match: Match | None = self._compiled.search(data)
        return match

    def iter_matches(self, data: bytes, limit: int = MATCH_LIMIT) -> Iterator[Match]:
        """Yield the matches in `data`. Raise `MatchLimitError` after `limit`; -1 means no limit."""
        for count, match in enumerate(self._compiled.finditer(data)):
            if count == limit:
                raise MatchLimitError(match.span(), limit)
            yield match


class PrefilterSet:
    """A set of prefilters that are all searched for in one pass."""

    def __init__(self, prefilters: Iterable[Prefilter]) -> None:
        prefilters_by_source: dict[bytes, list[Prefilter]] = {}
        for prefilter in prefilters:
            for source in prefilter.sources:
                prefilters_by_source.setdefault(source, []).append(prefilter)
        # RE2 reports running out of memory as no match. `_SENTINEL` always matches, to detect it.
        prefilters_by_source[_SENTINEL] = []
        self._prefilters_by_index = list(prefilters_by_source.values())
        self._pattern_set = re2.Set.SearchSet(_build_re2_options())
        for source in prefilters_by_source:
            self._pattern_set.Add(source)
        self._pattern_set.Compile()

    def find_matching_prefilters(self, data: bytes) -> set[Prefilter]:
        """Return the prefilters that match `data`, or all of them if RE2 fails."""
        indexes = self._pattern_set.Match(_SENTINEL + data) or range(len(self._prefilters_by_index))
        return {prefilter for index in indexes for prefilter in self._prefilters_by_index[index]}

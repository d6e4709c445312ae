"""Normalizes Unicode characters that are visually confusable with ASCII letters."""

import re
import unicodedata
from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Callable
from functools import cache
from itertools import accumulate

from skillsd.format.findings import Span
from skillsd.scanner.patterns import Prefilter

#: In UTF-8: the soft hyphen, accents, Greek to Armenian; small capitals; special spaces;
#: letter-like and circled forms; the Hangul filler; ligatures; full-width and mathematical letters.
PREFILTER = Prefilter(
    r"\xc2\xad",
    r"\xc3[\x80-\x96\x98-\xb6\xb8-\xbf]",
    r"[\xc4-\xd5]",
    r"\xe1[\xb4-\xbb]",
    r"\xe2(?:\x80[\x80-\x8a\xaf]|[\x85\x92\x93]|\x84[\x80-\xa1\xa8-\xb8])",
    r"\xe3\x85\xa4",
    r"\xef(?:\xac|\xbc[\xa1-\xba]|\xbd[\x81-\x9c])",
    r"\xf0\x9d",
    case_sensitive=True,
)
# Unicode decomposes no letter into another script, so these are paired by their shapes.
_ASCII_BY_CONFUSABLE = dict(
    zip(
        "аВсԁеНһіјКӏМорԛѕТԝхуүАСЕІЈОРЅХУкмтαΑΒεΕΗιΙκΚΜΝνοΟρΡτΤυΥχΧΖոսօ",
        "aBcdeHhijKlMopqsTwxyyACEIJOPSXYkmtaABeEHiIkKMNvoOpPtTuYxXZnuo",
        strict=True,
    )
)
_LATIN_LETTER_NAME_PATTERN = (
    r"LATIN \w* ?LETTER (?:SMALL CAPITAL |DOTLESS |SCRIPT )?([A-Z])(?: WITH .*)?"
)


@cache
def _normalize_character(character: str) -> str:
    """Return `character` decomposed by NFKD, with each code point normalized."""
    return "".join(map(_normalize_code_point, unicodedata.normalize("NFKD", character)))


def _normalize_code_point(code_point: str) -> str:
    """Return the ASCII that `code_point` resembles, "" for a mark or format code, or itself."""
    if code_point.isascii():
        return code_point
    if unicodedata.category(code_point) in ("Mn", "Cf"):
        return ""
    name = unicodedata.name(code_point, "")
    if name.endswith("FILLER"):
        return " "
    match = re.fullmatch(_LATIN_LETTER_NAME_PATTERN, name)
    return match[1].lower() if match else _ASCII_BY_CONFUSABLE.get(code_point, code_point)


def normalize_confusables(text: str) -> str:
    """Return `text` with confusables replaced by ASCII, and marks and format codes removed."""
    return re.sub(
        r"[^\x00-\x7f]+", lambda match: "".join(map(_normalize_character, match[0])), text
    )


def build_offset_map(text: str) -> Callable[[Span], Span]:
    """Return a function that maps a span of `normalize_confusables(text)` to a span of `text`."""
    end_offsets = array("L", accumulate(len(_normalize_character(character)) for character in text))
    return lambda span: (bisect_right(end_offsets, span[0]), bisect_left(end_offsets, span[1]) + 1)

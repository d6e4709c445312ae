"""Tokenization of text in any script into the stemmed terms that matching compares."""

import re
import unicodedata
from collections.abc import Callable, Iterator
from functools import cache, lru_cache
from itertools import groupby
from typing import NamedTuple
from zlib import crc32

import Stemmer

# Stop words by language. Those that are also technical terms, such as the Portuguese `os` and
# the Italian `ci`, are excluded.
_STOP_WORDS_BY_LANGUAGE = {
    "English": """about above after again all also am an and any are aren as at be because been
        before being below between both but by can could did didn do does doesn doing don down
        during each else few for from further had has have having he her here hers him his how if
        in into is isn it its itself just let ll me more most my no nor not now of off ok okay on
        once only or other our ours out over own please re same she should so some such than thank
        thanks that the their them then there these they this those through to too under until up
        us ve very was we were what when where which while who whom why will with won would yes
        you your yours
        arent cant didnt doesnt dont gonna gotta hey hows isnt ive kinda lol pls plz thats theres
        thx ugh ur wanna whats wont youre""",
    "Spanish": """al como con cual cuando de del el en es esta este esto la las lo los mas mi para
        pero por que se su sus un una""",
    "French": """au aux avec ce ces cette dans des du elle est et il je le les mes moi mon ne nous
        ou pas pour quand quel quelle qui sont sur tu une vous""",
    "German": """aber auch auf aus bei bitte das dem den der die diese dieser dieses ein eine einem
        einen einer fur ich im ist mein meine mir nicht oder sich sie sind und von wenn wie wir zu
        zum zur""",
    "Portuguese": "ao da dos em esse essa eu isso meu minha na nao quando um uma voce",
    "Italian": "che della di gli non per questo questa sono uno",
    "Dutch": "dat deze dit een het ik mijn niet te van voor wat zijn",
    "Russian": """бы вы да для если же за из или как когда ли мне мы на не но он она от по
        пожалуйста при так то ты что эта эти это этот эту""",
}
_STOP_WORDS = frozenset(" ".join(_STOP_WORDS_BY_LANGUAGE.values()).split())
ENGLISH_STOP_WORDS = frozenset(_STOP_WORDS_BY_LANGUAGE["English"].split())
_FOREIGN_STOP_WORDS = _STOP_WORDS - ENGLISH_STOP_WORDS
_WORD_PATTERN = re.compile(r"[^\W\d_]+")
_ONE_LETTER_WORDS = frozenset("crx")
_SYMBOL_NAMES = {"c++": "cpp", "c#": "csharp", "f#": "fsharp"}
_SYMBOL_PATTERN = re.compile(r"(?<![a-z0-9])(c\+\+|[cf]#)|[+#]")
# Combining accents, soft hyphens and joiners occur inside words and are not word boundaries.
_IGNORABLE_CHARACTER_PATTERN = re.compile("[\u0300-\u036f\u00ad\u200c\u200d\u2060\ufeff]")
_STROKED_LETTERS = str.maketrans("đħıłø", "dhilo")
_MAX_WORD_LENGTH = 40
# The stemmer leaves the `s` on PDFs, PRs and GPUs.
_ACRONYM_PLURAL_PATTERN = re.compile("[b-df-hj-np-tv-z]{2,}u?(?<!s)s")

# A translation table that lowercases ASCII letters and replaces ASCII punctuation with spaces.
_ASCII_FOLDING_TABLE = bytes(
    byte if byte > 127 or chr(byte).isalnum() or byte in b"+#" else ord(" ") for byte in range(256)
).lower()
_STEMMER_LANGUAGE_BY_SCRIPT = {
    "CYRILLIC": "russian",
    "GREEK": "greek",
    "ARABIC": "arabic",
    "DEVANAGARI": "hindi",
}
# Korean has spaces, but joins its particles to the word.
UNSPACED_SCRIPTS = frozenset(
    {"CJK", "HIRAGANA", "KATAKANA", "HANGUL", "THAI", "LAO", "KHMER", "MYANMAR"}
)
_CHINESE_PARTICLES = frozenset("的了吗嗎呢吧我你您这這那个個们們把是和或与與")
_BIGRAM_PATTERN = re.compile("(?=(..))")


class Token(NamedTuple):
    #: The unstemmed text, in lower case.
    surface_form: str
    stem: str
    #: The CRC-32 of `stem`, which identifies the term in the index.
    term_id: int
    #: Whether this is a character bigram from a script that does not mark word boundaries.
    is_fragment: bool


def split_chunks(text: str) -> list[bytes]:
    """Split `text` into lower-case UTF-8 chunks at ASCII whitespace and punctuation.

    Chunks repeat often, so callers can cache their tokens.
    """
    return text.encode(errors="replace").translate(_ASCII_FOLDING_TABLE).split()


def tokenize_chunk(chunk: bytes) -> tuple[Token, ...]:
    """Return the tokens of `chunk`, an item from `split_chunks`."""
    if chunk.isalnum():
        return tuple(_tokenize_word(chunk.decode(), "LATIN"))
    tokens: list[Token] = []
    for part in _SYMBOL_PATTERN.split(normalize_text(chunk.decode())):
        if part in _SYMBOL_NAMES:
            tokens += _tokenize_word(part, "LATIN")
        elif part:
            tokens += _tokenize_script_runs(part)
    return tuple(tokens)


def normalize_text(text: str) -> str:
    """Return `text` in NFKC and lower case, without the invisible characters inside words."""
    return _IGNORABLE_CHARACTER_PATTERN.sub("", unicodedata.normalize("NFKC", text).casefold())


def iter_script_runs(text: str) -> Iterator[tuple[str, str]]:
    """Yield the script and the characters of each single-script run of letters in `text`."""
    for script, characters in groupby(text, _get_script):
        if script:
            yield script, "".join(characters)


def fold_accents(word: str) -> str:
    """Return `word` without its accents."""
    if word.isascii():
        return word
    letters = unicodedata.normalize("NFD", word).translate(_STROKED_LETTERS)
    return _IGNORABLE_CHARACTER_PATTERN.sub("", letters)


@lru_cache(maxsize=256)
def is_non_english(text: str) -> bool:
    """Return whether non-ASCII words and foreign stop words outnumber English ones in `text`."""
    words = _WORD_PATTERN.findall(unicodedata.normalize("NFC", text).lower())
    foreign_count = sum(word in _FOREIGN_STOP_WORDS or not word.isascii() for word in words)
    return foreign_count > sum(word in ENGLISH_STOP_WORDS for word in words)


def _tokenize_script_runs(text: str) -> Iterator[Token]:
    """Yield the tokens of each single-script run in `text`: bigrams if the script is unspaced."""
    for script, run in iter_script_runs(text):
        if script not in UNSPACED_SCRIPTS:
            yield from _tokenize_word(run, script)
        elif script != "HIRAGANA":  # Hiragana is mostly grammatical particles and endings
            bigrams = _BIGRAM_PATTERN.findall(run) or [run]
            yield from (Token(bigram, bigram, crc32(bigram.encode()), True) for bigram in bigrams)


def _tokenize_word(word: str, script: str) -> Iterator[Token]:
    """Yield the stemmed token for `word`, unless it is a stop word, too short or too long."""
    normalized = _SYMBOL_NAMES.get(word, word)
    if script == "LATIN":
        normalized = fold_accents(normalized)
    has_valid_length = 1 < len(normalized) <= _MAX_WORD_LENGTH or normalized in _ONE_LETTER_WORDS
    if has_valid_length and normalized not in _STOP_WORDS:
        normalized = (
            normalized[:-1] if _ACRONYM_PLURAL_PATTERN.fullmatch(normalized) else normalized
        )
        stem = _create_stemmer(_STEMMER_LANGUAGE_BY_SCRIPT.get(script, "english"))(normalized)
        yield Token(word, stem, crc32(stem.encode()), False)


def _create_stemmer(language: str) -> Callable[[str], str]:
    """Return a new stemming function for `language`.

    It is not cached: creation takes a microsecond, and stemmers are not thread-safe.
    """
    stem_word: Callable[[str], str] = Stemmer.Stemmer(language, 0).stemWord
    return stem_word


@cache
def _get_script(character: str) -> str:
    """Return the script of `character` from its Unicode name, or "" for a word separator."""
    if unicodedata.category(character)[0] not in "LMN" or character in _CHINESE_PARTICLES:
        return ""
    script = re.split("[ -]", unicodedata.name(character, "CJK"))[0]
    return {"DIGIT": "LATIN", "IDEOGRAPHIC": "CJK", "VARIATION": ""}.get(script, script)

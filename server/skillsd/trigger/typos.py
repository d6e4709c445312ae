"""Correction of a task's misspelled words to words in the skills' names and descriptions."""

from collections.abc import Callable, Iterator
from functools import cache
from itertools import chain

from skillsd.spelling import compute_edit_distance
from skillsd.trigger.idf import compute_idf_weight
from skillsd.trigger.index import SkillIndex
from skillsd.trigger.segment import make_word_id
from skillsd.trigger.tokenizer import ENGLISH_STOP_WORDS, Token, fold_accents, tokenize_chunk

_MIN_WORD_LENGTH = 4
#: In a shorter word, a substitution or an extra letter usually gives another correct word.
_MIN_SUBSTITUTION_LENGTH = 6
_MIN_TWO_EDIT_LENGTH = 8
_MIN_STEM_LENGTH = 6


def correct_token(
    token: Token, index: SkillIndex, is_invocable: Callable[[str], bool]
) -> Token | None:
    """Return the token of the word most similar to `token`, or None if that is a stop word.

    `token` is returned unchanged if a skill contains it or no word is similar. Only the skills
    that satisfy `is_invocable` count, so a hidden skill changes no correction.
    """

    def is_indexed(term_id: int) -> bool:
        return any(map(is_invocable, index.iter_names_with_term(term_id)))

    word = fold_accents(token.surface_form)
    is_correctable = len(word) >= _MIN_WORD_LENGTH and word.isascii() and word.isalpha()
    if not is_correctable or is_indexed(token.term_id):
        return token
    max_distance = 2 if len(word) >= _MIN_TWO_EDIT_LENGTH else 1
    letters = set(word)
    candidates = chain(index.iter_similar_words(word, max_distance), _list_stop_words(word[0]))
    corrections: list[tuple[int, float, str, Token | None]] = []
    for candidate in set(candidates):
        # A similar word has nearly the same letters, which is fast to check.
        if len(letters.symmetric_difference(candidate)) > max_distance + 1:
            continue
        distance = compute_edit_distance(word, candidate, max_distance)
        if distance > max_distance or not _is_plausible_typo(word, candidate, distance):
            continue
        if not (tokens := tokenize_chunk(candidate.encode())):
            corrections.append((distance, 0.0, candidate, None))
        elif is_indexed(make_word_id(candidate)):
            corrections.append((distance, compute_idf_weight(tokens[0]), candidate, tokens[0]))
    if corrections:
        # Of equally similar words, the most common one is the most probable.
        return min(corrections)[-1]
    return next((stem for stem in _iter_stems(word) if is_indexed(stem.term_id)), token)


@cache
def _list_stop_words(letter: str) -> list[str]:
    """Return the English stop words that start with `letter`."""
    return [word for word in ENGLISH_STOP_WORDS if word[0] == letter]


def _is_plausible_typo(word: str, candidate: str, distance: int) -> bool:
    """Return whether `word` is likely to be a mistyped `candidate`, `distance` edits away."""
    if sorted(word) == sorted(candidate):
        return True
    if word[0] != candidate[0]:
        return distance == 1 and len(word) >= _MIN_TWO_EDIT_LENGTH
    return len(word) >= _MIN_SUBSTITUTION_LENGTH or len(candidate) > len(word)


def _iter_stems(word: str) -> Iterator[Token]:
    """Yield a token for each long prefix of `word`, longest first.

    This finds the stem of a word with a misspelled suffix, or of a cognate in another language.
    """
    for length in range(len(word) - 1, max(_MIN_STEM_LENGTH, len(word) // 2) - 1, -1):
        yield from tokenize_chunk(word[:length].encode())

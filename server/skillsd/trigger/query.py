"""Conversion of a task's text to a query of weighted terms."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from itertools import count, islice, pairwise
from math import sqrt
from typing import NamedTuple

from skillsd.trigger.idf import compute_idf_weight, is_common_term
from skillsd.trigger.segment import make_pair_id
from skillsd.trigger.tokenizer import Token, split_chunks, tokenize_chunk
from skillsd.trigger.translation import MAX_TRANSLATION_COUNT, find_foreign_ids, translate_terms

# The request is usually at the start of a task, or at the end after pasted text.
_PREFIX_LENGTH, _SUFFIX_LENGTH = 3000, 500
_PREFIX_TOKEN_COUNT, _SUFFIX_TOKEN_COUNT = 80, 16
_POSITION_DECAY = [
    (1 + position / 10) ** -0.33
    for position in range(_PREFIX_TOKEN_COUNT + _SUFFIX_TOKEN_COUNT + MAX_TRANSLATION_COUNT)
]
_MAX_CACHED_CHUNK_BYTES = 32
_MAX_CORRECTED_WORDS = 12
_CORRECTION_WEIGHT = 0.9
_TRANSLATION_WEIGHT = 0.8
_WORD_PATTERN = re.compile(r"\w+")
# Matches a clause that excludes a topic: "Don't commit", but not "The tests don't pass".
_NEGATED_CLAUSE_PATTERN = re.compile(
    r"(?:(?:^|(?<=[.,;:!?(\n—])|\b(?:but|and|please)\b)[-*•> \t]{0,12}(?:do not|don['’]?t|never)\b"
    r"(?! (?:know|forget|understand|see|have|get|let|mind)\b)"
    r"|\b(?:(?:do not|don['’]?t) need|no need|not using)\b)"
    r"(?:(?! (?:but|so|just|while|when|because|-) )[^.,;:!?\n—]|\.\b)*"
)
_NEGATION_KEYWORDS = ("do not", "don", "never", "no need", "not using")
# Terms in a question are more informative than the surrounding context or pasted text.
_QUESTION_BOOST = 1.8
_SENTENCE_END_PATTERN = re.compile(r"([.?!](?!\S)|[\n。？！؟])")
_QUESTION_MARKS = ("?", "？", "؟")
# A capital inside a sentence marks the name of a product or a format.
_PROPER_NAME_PATTERN = re.compile(r" (?<=[a-z,] )[a-z]*+[A-Z]\w*")


class Query(NamedTuple):
    #: The weight of each term ID, in descending order of weight.
    weights: dict[int, float]
    surface_forms: dict[int, str]
    #: The weight of each pair of adjacent terms, keyed by `make_pair_id`.
    pair_weights: dict[bytes, float]
    #: The term IDs of the proper names.
    proper_name_ids: set[int]
    #: The IDs of the terms that are not in the general vocabulary of skills.
    uncommon_ids: set[int]
    #: If the task is not in English, the IDs of the terms that an English skill cannot match.
    foreign_ids: set[int]
    #: The IDs of the English terms that were added as translations of those.
    translated_ids: set[int]
    #: The start and end of the task in lower case, without negated clauses or English typos.
    text: str


#: Returns the token that an uncommon token was meant to be, or None for a stop word.
type TokenCorrector = Callable[[Token], Token | None]


def parse_query(text: str, correct_token: TokenCorrector = lambda token: token) -> Query:
    """Return the query for the task `text`, using only its start and end if it is long."""
    text = _truncate_task(text)
    proper_name_ids = _collect_term_ids(_PROPER_NAME_PATTERN.findall(text))
    text = text.lower()
    if any(keyword in text for keyword in _NEGATION_KEYWORDS):
        text = _NEGATED_CLAUSE_PATTERN.sub(" ", text)
    weighted_tokens = compute_token_weights(text)
    del weighted_tokens[_PREFIX_TOKEN_COUNT:-_SUFFIX_TOKEN_COUNT]
    tokens = [token for token, _ in weighted_tokens]
    foreign_ids = find_foreign_ids(text, tokens)
    corrections = _find_corrections(tokens, correct_token)
    weighted_tokens = list(_apply_corrections(weighted_tokens, corrections))
    translations = translate_terms(text, foreign_ids) if foreign_ids else []
    translated_ids = {token.term_id for token in translations}
    translated_ids -= {token.term_id for token, _ in weighted_tokens}
    weighted_tokens += (
        (token, compute_idf_weight(token) * _TRANSLATION_WEIGHT) for token in translations
    )
    weights: dict[int, float] = {}
    surface_forms = {}
    # Foreign terms have their own positions, so that they do not demote a later product name.
    position_counters = {False: count(), True: count()}
    for token, idf_weight in weighted_tokens:
        position = next(position_counters[token.term_id in foreign_ids])
        if token.term_id not in weights:
            weights[token.term_id] = idf_weight * _POSITION_DECAY[position]
            surface_forms[token.term_id] = token.surface_form
    if weights and any(mark in text for mark in _QUESTION_MARKS):
        weights = _boost_question_terms(weights, text)
    pair_weights = {
        make_pair_id(first, second): sqrt(weights[first] * weights[second])
        for first, second in pairwise(token.term_id for token, _ in weighted_tokens)
    }
    sorted_weights = dict(sorted(weights.items(), key=lambda item: -item[1]))
    return Query(
        sorted_weights,
        surface_forms,
        pair_weights,
        (proper_name_ids - translated_ids) & weights.keys(),
        {token.term_id for token, _ in weighted_tokens if not is_common_term(token)},
        foreign_ids & weights.keys(),
        translated_ids,
        text if foreign_ids else _correct_text(text, corrections),
    )


def has_terms(text: str) -> bool:
    """Return whether the task `text` has a word that is not a stop word."""
    return any(map(tokenize_chunk, split_chunks(_truncate_task(text))))


def _truncate_task(text: str) -> str:
    text = text.strip()
    return text[:_PREFIX_LENGTH] + text[_PREFIX_LENGTH:][-_SUFFIX_LENGTH:]


def _find_corrections(
    tokens: list[Token], correct_token: TokenCorrector
) -> dict[Token, Token | None]:
    """Return the result of `correct_token` for each of the first uncommon `tokens` it changes."""
    uncommon_tokens = dict.fromkeys(token for token in tokens if not is_common_term(token))
    return {
        token: correction
        for token in islice(uncommon_tokens, _MAX_CORRECTED_WORDS)
        if (correction := correct_token(token)) != token
    }


def _apply_corrections(
    weighted_tokens: list[tuple[Token, float]], corrections: dict[Token, Token | None]
) -> Iterator[tuple[Token, float]]:
    """Yield `weighted_tokens` with `corrections` applied. Surface forms stay as typed."""
    for token, idf_weight in weighted_tokens:
        if token not in corrections:
            yield token, idf_weight
        elif correction := corrections[token]:
            weight = compute_idf_weight(correction) * _CORRECTION_WEIGHT
            yield correction._replace(surface_form=token.surface_form), weight


def _correct_text(text: str, corrections: dict[Token, Token | None]) -> str:
    words = {
        token.surface_form: correction.surface_form if correction else ""
        for token, correction in corrections.items()
    }
    return _WORD_PATTERN.sub(lambda word: words.get(word[0], word[0]), text) if words else text


def _boost_question_terms(weights: dict[int, float], text: str) -> dict[int, float]:
    """Return `weights` with the terms that occur in questions in `text` boosted.

    The total weight is preserved, so that a question mark alone triggers no skill.
    """
    sentence_pairs = pairwise(_SENTENCE_END_PATTERN.split(text))
    question_ids = _collect_term_ids(
        sentence for sentence, terminator in sentence_pairs if terminator in _QUESTION_MARKS
    )
    boosted_weights = {
        term_id: weight * _QUESTION_BOOST if term_id in question_ids else weight
        for term_id, weight in weights.items()
    }
    scale = sum(weights.values()) / sum(boosted_weights.values())
    return {term_id: weight * scale for term_id, weight in boosted_weights.items()}


def _collect_term_ids(texts: Iterable[str]) -> set[int]:
    return {token.term_id for token, _ in compute_token_weights(" ".join(texts))}


def compute_token_weights(text: str) -> list[tuple[Token, float]]:
    """Return each token of `text`, in order, with its IDF weight."""
    return [
        weighted_token
        for chunk in split_chunks(text)
        for weighted_token in (
            _compute_chunk_weights
            if len(chunk) > _MAX_CACHED_CHUNK_BYTES
            else _compute_chunk_weights_cached
        )(chunk)
    ]


def _compute_chunk_weights(chunk: bytes) -> tuple[tuple[Token, float], ...]:
    return tuple((token, compute_idf_weight(token)) for token in tokenize_chunk(chunk))


_compute_chunk_weights_cached = lru_cache(maxsize=1 << 14)(_compute_chunk_weights)

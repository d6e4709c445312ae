"""Detection of a task's words that are not English, and their translation into English terms."""

from itertools import chain, islice, starmap

from skillsd.trigger.idf import is_common_term
from skillsd.trigger.tokenizer import (
    ENGLISH_STOP_WORDS,
    Token,
    is_non_english,
    iter_script_runs,
    normalize_text,
    tokenize_chunk,
)
lazy from skillsd.trigger.glossary import iter_translations

MAX_TRANSLATION_COUNT = 32
_MAX_RUN_LENGTH = 40
#: One word in the glossary may be a name or a rare English word.
_MIN_GLOSSARY_WORD_COUNT = 2


def find_foreign_ids(text: str, tokens: list[Token]) -> set[int]:
    """Return the IDs of those `tokens` that are words of the language of `text`, unless English.

    In a script other than Latin, every Latin word is a technical term or a name.
    """
    uncommon_tokens = [token for token in tokens if not is_common_term(token)]
    if non_latin_ids := {token.term_id for token in uncommon_tokens if not token.stem.isascii()}:
        return non_latin_ids
    uncommon_ids = {token.term_id for token in uncommon_tokens}
    if uncommon_ids and is_non_english(text):
        return uncommon_ids
    # A short task may have neither an accent nor a stop word that shows its language.
    if (
        len(uncommon_ids) >= max(_MIN_GLOSSARY_WORD_COUNT, len(tokens) / 2)
        and ENGLISH_STOP_WORDS.isdisjoint(text.split())
        and len(translate_terms(text, uncommon_ids)) >= _MIN_GLOSSARY_WORD_COUNT
    ):
        return uncommon_ids
    return set()


def translate_terms(text: str, term_ids: set[int]) -> list[Token]:
    """Return the English tokens for the words of `text` that have one of `term_ids`, in order.

    The surface form of each is the word of `text`.
    """
    runs = dict.fromkeys(
        (script, run[:_MAX_RUN_LENGTH]) for script, run in iter_script_runs(normalize_text(text))
    )
    foreign_runs = (
        (script, run)
        for script, run in runs
        if any(token.term_id in term_ids for token in tokenize_chunk(run.encode()))
    )
    tokens = (
        token._replace(surface_form=word)
        for word, english_word in chain.from_iterable(starmap(iter_translations, foreign_runs))
        for token in tokenize_chunk(english_word.encode())
    )
    return list(islice(tokens, MAX_TRANSLATION_COUNT))

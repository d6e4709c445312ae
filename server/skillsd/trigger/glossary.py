"""Word-by-word translation of a task into the English vocabulary of skills.

The glossary has one line for each key: the start of a word in another language, a space, and an
English word. The lines are sorted and searched in place, because parsing them would take longer
than the rest of a hook.
"""

import os
from bisect import bisect_right
from collections.abc import Iterator
from functools import cache

from skillsd.trigger.tokenizer import UNSPACED_SCRIPTS, fold_accents

GLOSSARY_PATH = os.path.join(os.path.dirname(__file__), "glossary.txt")
#: In a script with spaces, a shorter key matches only a whole word.
MIN_PREFIX_LENGTH = 5
MIN_UNSPACED_LENGTH = 2


def normalize_word(script: str, word: str) -> str:
    """Return the lower-case `word` in the form that the keys of the glossary have."""
    return fold_accents(word) if script == "LATIN" else word


def iter_translations(script: str, run: str) -> Iterator[tuple[str, str]]:
    """Yield each known word in `run`, an item from `iter_script_runs`, with its English word."""
    if script not in UNSPACED_SCRIPTS:
        word = normalize_word(script, run)
        if entry := _find_longest_key(word, min(len(word), MIN_PREFIX_LENGTH)):
            yield run, entry[1]
        return
    while run:
        if entry := _find_longest_key(run, MIN_UNSPACED_LENGTH):
            yield entry
        run = run[len(entry[0]) if entry else 1 :]


def _find_longest_key(text: str, min_length: int) -> tuple[str, str] | None:
    """Return the longest key that `text` starts with and its English word, or None."""
    data = _read_glossary()

    def read_line(offset: int) -> bytes:
        return data[data.rfind(b"\n", 0, offset) + 1 : data.find(b"\n", offset)]

    while len(text) >= min_length:
        # "!" sorts after the space that ends a key, and before every letter.
        offset = bisect_right(range(len(data)), f"{text}!".encode(), key=read_line)
        key, _, english_word = read_line(max(offset - 1, 0)).decode().partition(" ")
        # If a key is a prefix of `text`, every line from that key up to `text` starts with it.
        if text.startswith(key):
            return (key, english_word.strip()) if len(key) >= min_length else None
        text = text[: len(key)]
        while not key.startswith(text):
            text = text[:-1]
    return None


@cache
def _read_glossary() -> bytes:
    with open(GLOSSARY_PATH, "rb") as file:
        return file.read()

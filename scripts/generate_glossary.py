"""Regenerates the shipped glossary, which maps words of other languages to English words.

    python -m scripts.generate_glossary CORPUS_DIRECTORY MODEL_DIRECTORY

CORPUS_DIRECTORY is as for `generate_word_counts`, and supplies the English words. MODEL_DIRECTORY
holds minishlab/potion-multilingual-128M. Each of its words gets the most similar English word.
"""

import argparse
import json
import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import batched
from pathlib import Path
from typing import NamedTuple

import numpy as np

from scripts.generate_word_counts import (
    format_comment,
    iter_skill_texts,
    list_ascii_tokens,
    list_repositories,
)
from skillsd.trigger.glossary import (
    GLOSSARY_PATH,
    MIN_PREFIX_LENGTH,
    MIN_UNSPACED_LENGTH,
    normalize_word,
)
from skillsd.trigger.semantic.location import TOKENIZER_FILE
from skillsd.trigger.semantic.model import EmbeddingModel, Vectors, normalize_vectors
from skillsd.trigger.tokenizer import (
    ENGLISH_STOP_WORDS,
    UNSPACED_SCRIPTS,
    is_non_english,
    iter_script_runs,
    normalize_text,
    tokenize_chunk,
)

SPACED_SCRIPTS = frozenset({"LATIN", "CYRILLIC", "ARABIC", "DEVANAGARI", "GREEK", "HEBREW"})
WORD_START = "▁"
MIN_WORD_LENGTH = 3
#: Keys are cut to this length, so that one key covers the inflections of a word.
MAX_PREFIX_LENGTH = 7
MIN_REPOSITORY_COUNT = MIN_DESCRIPTION_COUNT = 2
MIN_SIMILARITY = 0.53
#: Of two similar English words, the one in more skills is preferred.
LOG_COUNT_WEIGHT = 0.03
BATCH_SIZE = 4000
HEADER = (
    "The start of a word in another language, and the most similar English word. Sorted by UTF-8 "
    "bytes. Written by scripts/generate_glossary.py from the word similarities of the model "
    "minishlab/potion-multilingual-128M (MIT), so the translations are approximate."
)


class Target(NamedTuple):
    #: Empty for a stop word, whose translations are left out.
    word: str
    vector: Vectors
    skill_count: int


def read_english_words(corpus_directory: Path) -> tuple[dict[str, Counter[str]], set[str]]:
    """Return the skill count of each word by general stem, and the stems of descriptions."""
    word_counts, repositories_by_stem = defaultdict(Counter[str]), defaultdict(set)
    description_counts = Counter[str]()
    for repository, description, body in iter_skill_texts(list_repositories(corpus_directory)):
        if not is_non_english(description):
            description_counts.update({token.stem for token in list_ascii_tokens(description)})
            for token in set(list_ascii_tokens(f"{description} {body}")):
                word_counts[token.stem][token.surface_form] += 1
                repositories_by_stem[token.stem].add(repository)
    return (
        {
            stem: counts
            for stem, counts in sorted(word_counts.items())
            if len(repositories_by_stem[stem]) >= MIN_REPOSITORY_COUNT
        },
        {stem for stem, count in description_counts.items() if count >= MIN_DESCRIPTION_COUNT},
    )


def iter_targets(
    model: EmbeddingModel, token_ids: dict[str, int], word_groups: list[Counter[str]]
) -> Iterator[Target]:
    """Yield a target for each of `word_groups` that has a token of `model`."""
    for counts in word_groups:
        words = sorted(word for word in counts if word.isalpha() and WORD_START + word in token_ids)
        if not words:
            continue
        vectors = model.get_token_vectors([token_ids[WORD_START + word] for word in words])
        vector = np.sqrt([counts[word] for word in words], dtype="f") @ normalize_vectors(vectors)
        word = max(words, key=counts.__getitem__)
        if word in ENGLISH_STOP_WORDS:
            yield Target("", normalize_vectors(vector), counts.total())
        elif len(word) >= MIN_WORD_LENGTH and word.isascii():
            yield Target(word, normalize_vectors(vector), counts.total())


def make_key(subword: str, english_stems: set[str]) -> str | None:
    """Return the key for a `subword` of the model, or None unless it is a non-English word."""
    runs = list(iter_script_runs(text := normalize_text(subword.removeprefix(WORD_START))))
    if len(runs) != 1 or runs[0][1] != text:
        return None
    script, word = runs[0][0], normalize_word(*runs[0])
    tokens = tokenize_chunk(word.encode())
    if not tokens or tokens[0].stem in english_stems or any(map(str.isdigit, word)):
        return None
    if script in UNSPACED_SCRIPTS:
        return word if len(word) >= MIN_UNSPACED_LENGTH else None
    is_word = subword.startswith(WORD_START) and len(word) >= MIN_WORD_LENGTH + word.isascii()
    return word[:MAX_PREFIX_LENGTH] if is_word and script in SPACED_SCRIPTS else None


def collect_votes(
    model: EmbeddingModel, keys: dict[int, str], targets: list[Target]
) -> dict[str, Counter[str]]:
    """Return, for each of `keys` by token ID, how many of its tokens are nearest to each word."""
    target_vectors = np.array([target.vector for target in targets])
    priors = np.array([LOG_COUNT_WEIGHT * math.log(target.skill_count) for target in targets], "f")
    votes = defaultdict(Counter[str])
    for token_ids in batched(keys, BATCH_SIZE, strict=False):
        cosines = normalize_vectors(model.get_token_vectors(list(token_ids))) @ target_vectors.T
        for token_id, row, index in zip(
            token_ids, cosines, (cosines + priors).argmax(1), strict=True
        ):
            if row[index] >= MIN_SIMILARITY:
                votes[keys[token_id]][targets[index].word] += 1
    return votes


def format_glossary(corpus_directory: Path, model_directory: Path) -> str:
    """Return the text of the glossary."""
    model = EmbeddingModel(str(model_directory), 0)
    vocabulary = json.loads((model_directory / TOKENIZER_FILE).read_bytes())["model"]["vocab"]
    token_ids = {subword: token_id for token_id, (subword, _) in enumerate(vocabulary)}
    word_counts, description_stems = read_english_words(corpus_directory)
    word_groups = [counts for stem, counts in word_counts.items() if stem in description_stems]
    word_groups += (Counter({word: 100}) for word in sorted(ENGLISH_STOP_WORDS))
    english_stems = set(word_counts)
    keys = {
        token_id: key
        for subword, token_id in token_ids.items()
        if (key := make_key(subword, english_stems))
    }
    votes = collect_votes(model, keys, list(iter_targets(model, token_ids, word_groups)))
    entries: dict[str, str] = {}
    for key, counts in sorted(votes.items()):
        ((word, _),) = counts.most_common(1)
        prefixes = (key[:length] for length in range(len(key) - 1, MIN_PREFIX_LENGTH - 1, -1))
        # A key is redundant if its longest prefix gives the same word.
        if word and word != next(filter(None, map(entries.get, prefixes)), None):
            entries[key] = word
    return "\n".join([*format_comment(HEADER), *map(" ".join, entries.items()), ""])


def main() -> None:
    parser = argparse.ArgumentParser(description="Regenerate the glossary.")
    parser.add_argument("corpus_directory", type=Path)
    parser.add_argument("model_directory", type=Path)
    arguments = parser.parse_args()
    text = format_glossary(arguments.corpus_directory, arguments.model_directory)
    Path(GLOSSARY_PATH).write_text(text, "utf-8")


if __name__ == "__main__":
    main()

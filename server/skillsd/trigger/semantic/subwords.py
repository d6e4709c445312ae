"""Tokenization with a model's `tokenizer.json`, without loading its whole vocabulary.

Compiling 500,000 subwords takes seconds and 700 MB. Only subwords that occur in a text can be
among its tokens, so a tokenizer compiled from those gives the same tokens in milliseconds.
"""

import json
from array import array
from bisect import bisect_left
from collections.abc import Iterator
from itertools import batched, chain
from typing import Any

from tokenizers import Tokenizer, models

from skillsd.system.cache import CacheFile
from skillsd.system.files import read_bytes, read_fingerprint
from skillsd.system.step_limit import begin_slow_step

_MAX_FILE_BYTES = 1 << 28
_UNKNOWN_SUBWORD = "[UNK]"
_METASPACE = "▁"
#: Sorted subwords are cached as joined blocks, which load ten times faster than single strings.
_BLOCK_SIZE = 128
#: Tokenizing with this vocabulary gives the UTF-8 bytes of the normalized text as token IDs.
_BYTE_VOCABULARY = [*((f"<0x{byte:02X}>", 0.0) for byte in range(256)), ("<unknown>", 0.0)]


class SubwordTokenizer:
    """A Unigram or WordPiece tokenizer. Thread-safe."""

    def __init__(self, path: str) -> None:
        """Load the `tokenizer.json` at `path`, from the cache if it is unchanged."""
        cache_file, fingerprint = CacheFile("subwords", path, ("trigger",)), read_fingerprint(path)
        cached_fingerprint, fields = cache_file.load_value() or (None, ())
        if not fields or cached_fingerprint != fingerprint:
            begin_slow_step()
            fields = _parse_tokenizer_file(path)
            cache_file.save_value((fingerprint, fields))
        configuration, self._blocks, self._last_subwords, token_ids, scores, self._minimum_score = (
            fields
        )
        self._split_blocks: dict[int, list[str]] = {}
        self._token_ids, self._scores = array("I", token_ids), array("d", scores)
        self._model_options = configuration["model"]
        template = Tokenizer.from_str(json.dumps(configuration))
        self._pre_tokenizer = template.pre_tokenizer
        self._piece_normalizer = template.piece_normalizer
        normalizer = Tokenizer(models.Unigram(_BYTE_VOCABULARY, 256, byte_fallback=True))
        normalizer.normalizer = template.normalizer
        self._normalizer = normalizer.compile()

    @property
    def vocabulary_size(self) -> int:
        return len(self._token_ids)

    def encode_texts(self, texts: list[str]) -> list[list[int]]:
        """Return the token IDs of each of `texts`, without special and unknown tokens."""
        normalized_texts = [
            bytes(self._normalizer.encode(text).ids).decode(errors="replace") for text in texts
        ]
        words = set(" ".join(normalized_texts).split())
        subwords_by_index = dict(chain.from_iterable(map(self._iter_subwords, words)))
        indexes = sorted(subwords_by_index)
        subwords = [_UNKNOWN_SUBWORD, *map(subwords_by_index.__getitem__, indexes)]
        if self._model_options["type"] == "Unigram":
            # The penalty for an unknown character derives from the lowest score.
            scores = [self._minimum_score, *map(self._scores.__getitem__, indexes)]
            tokenizer = Tokenizer(models.Unigram(list(zip(subwords, scores, strict=True)), 0))
        else:
            vocabulary = {subword: number for number, subword in enumerate(subwords)}
            tokenizer = Tokenizer(
                models.WordPiece(
                    vocabulary,
                    unk_token=_UNKNOWN_SUBWORD,
                    continuing_subword_prefix=self._model_options["continuing_subword_prefix"],
                )
            )
        tokenizer.pre_tokenizer = self._pre_tokenizer
        tokenizer.piece_normalizer = self._piece_normalizer
        encode = tokenizer.compile().encode
        return [
            [self._token_ids[indexes[number - 1]] for number in encode(text).ids if number]
            for text in normalized_texts
        ]

    def _iter_subwords(self, word: str) -> Iterator[tuple[int, str]]:
        """Yield the index and text of each subword that can be a token of `word`."""
        continuation_prefix = self._model_options.get("continuing_subword_prefix")
        yield from self._iter_prefixes(_METASPACE + word)
        for start in range(len(word)):
            yield from self._iter_prefixes(word[start:])
            if continuation_prefix:
                yield from self._iter_prefixes(continuation_prefix + word[start:])

    def _iter_prefixes(self, text: str) -> Iterator[tuple[int, str]]:
        """Yield the index and text of each subword that `text` starts with."""
        for end in range(1, len(text) + 1):
            prefix = text[:end]
            block_number = bisect_left(self._last_subwords, prefix)
            if block_number == len(self._blocks):
                return
            if (block := self._split_blocks.get(block_number)) is None:
                block = self._split_blocks[block_number] = self._blocks[block_number].split(" ")
            offset = bisect_left(block, prefix)
            if not block[offset].startswith(prefix):
                return
            if block[offset] == prefix != _UNKNOWN_SUBWORD:
                yield block_number * _BLOCK_SIZE + offset, prefix


def _parse_tokenizer_file(path: str) -> tuple[Any, ...]:
    """Return the fields that `SubwordTokenizer` caches for the `tokenizer.json` at `path`."""
    configuration = json.loads(read_bytes(path, _MAX_FILE_BYTES))
    model = configuration["model"]
    if model["type"] == "Unigram":
        rows = [(text, number, score) for number, (text, score) in enumerate(model["vocab"])]
        model |= {"vocab": [[_UNKNOWN_SUBWORD, 0.0]], "unk_id": 0, "byte_fallback": False}
    elif model["type"] == "WordPiece":
        rows = [(text, number, 0.0) for text, number in model["vocab"].items()]
        model |= {"vocab": {_UNKNOWN_SUBWORD: 0}, "unk_token": _UNKNOWN_SUBWORD}
    else:
        raise ValueError(f"`model.type` must be Unigram or WordPiece; got {model['type']!r:.40}")
    subwords, token_ids, scores = zip(*sorted(rows), strict=True)
    # A subword with a space is never a token, because words are looked up singly.
    blocks = list(
        batched((text.replace(" ", "\x1f") for text in subwords), _BLOCK_SIZE, strict=False)
    )
    configuration |= {"added_tokens": [], "post_processor": None, "padding": None}
    return (
        configuration,
        list(map(" ".join, blocks)),
        [block[-1] for block in blocks],
        array("I", token_ids).tobytes(),
        array("d", scores).tobytes(),
        min(scores),
    )

"""A static embedding model in the model2vec format: one memory-mapped vector per subword.

The model2vec library reads every vector and compiles the whole tokenizer, which takes gigabytes
and many seconds for a multilingual model.
"""

import json
import os
import re
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skillsd.trigger.semantic.location import TOKENIZER_FILE, WEIGHTS_FILE
from skillsd.trigger.semantic.subwords import SubwordTokenizer

type Vectors = NDArray[np.float32]

_DTYPES = {"F64": "<f8", "F32": "<f4", "F16": "<f2", "I64": "<i8", "I32": "<i4", "I8": "i1"}
_MAX_HEADER_BYTES = 1 << 20
# Vectors are rounded to integers of this length. Their products are exact in 32-bit floats, so a
# similarity does not depend on the other skills or on the order of summation.
QUANTIZED_NORM = 2048
_PUNCTUATION_PATTERN = re.compile(r"[!-/:-@\[-`{-~\ud800-\udfff]+")


class EmbeddingModel:
    """The model in a directory. Thread-safe, and meant to be kept across requests."""

    def __init__(self, directory: str, version: int) -> None:
        """Open the model in `directory`. `version` must change whenever its files do."""
        self.directory, self.version = directory, version
        tensors = _map_tensors(os.path.join(directory, WEIGHTS_FILE))
        self._tokenizer = SubwordTokenizer(os.path.join(directory, TOKENIZER_FILE))
        if "embeddings" not in tensors or tensors["embeddings"].ndim != 2:
            raise ValueError(
                f"{WEIGHTS_FILE} has no `embeddings` matrix, so it is not a static model"
            )
        self._vectors = tensors["embeddings"]
        # A model with a quantized vocabulary maps tokens to shared rows and weights them.
        self._row_indexes, self._weights = tensors.get("mapping"), tensors.get("weights")
        token_count = len(self._vectors if self._row_indexes is None else self._row_indexes)
        if token_count < self._tokenizer.vocabulary_size:
            raise ValueError(
                f"{WEIGHTS_FILE} has {token_count:,} vectors, but {TOKENIZER_FILE} has "
                f"{self._tokenizer.vocabulary_size:,} tokens"
            )

    @property
    def dimension(self) -> int:
        return int(self._vectors.shape[1])

    def encode_texts(self, texts: list[str], ids_by_word: dict[str, list[int]]) -> list[list[int]]:
        """Return the token IDs of each of `texts`, ignoring case and ASCII punctuation.

        `ids_by_word` is a cache, to which the new words are added.
        """
        word_lists = [_PUNCTUATION_PATTERN.sub(" ", text).lower().split() for text in texts]
        words = list(set(chain.from_iterable(word_lists)).difference(ids_by_word))
        ids_by_word |= zip(words, self._tokenizer.encode_texts(words), strict=True)
        return [
            list(chain.from_iterable(map(ids_by_word.__getitem__, word_list)))
            for word_list in word_lists
        ]

    def get_token_vectors(self, token_ids: list[int]) -> Vectors:
        """Return a row for each of `token_ids`. A row's norm is the importance of its token."""
        row_indexes = token_ids if self._row_indexes is None else self._row_indexes[token_ids]
        vectors = self._vectors[row_indexes].astype(np.float32, copy=False)
        if self._weights is not None:
            vectors *= self._weights[token_ids, None]
        return vectors


def normalize_vectors(vectors: Vectors) -> Vectors:
    """Return `vectors` scaled to unit length along the last axis. A zero vector stays zero."""
    norms: Vectors = np.sqrt(np.einsum("...i,...i", vectors, vectors))[..., None]
    return vectors / np.maximum(norms, np.float32(1e-12))


def quantize_vector(vector: Vectors) -> Vectors:
    return np.rint(normalize_vectors(vector) * QUANTIZED_NORM)


def _map_tensors(path: str) -> dict[str, NDArray[Any]]:
    """Map the tensors of the safetensors file `path`. The safetensors library would copy them."""
    data = np.asarray(np.memmap(path, mode="r"))
    header_size = int.from_bytes(data[:8].tobytes(), "little")
    if header_size > _MAX_HEADER_BYTES:
        raise ValueError(f"{WEIGHTS_FILE} is not a safetensors file")
    header, body = json.loads(data[8 : 8 + header_size].tobytes()), data[8 + header_size :]
    return {
        name: body[slice(*entry["data_offsets"])]
        .view(_DTYPES[entry["dtype"]])
        .reshape(entry["shape"])
        for name, entry in header.items()
        if name in ("embeddings", "mapping", "weights")
    }

"""The similarity of a task to the embeddings of a catalog's skills."""

from array import array
from collections.abc import Iterator

import numpy as np

from skillsd.trigger.ranking import Similarity
from skillsd.trigger.semantic.model import (
    QUANTIZED_NORM,
    EmbeddingModel,
    Vectors,
    normalize_vectors,
    quantize_vector,
)
from skillsd.trigger.semantic.skill_vectors import SkillEmbedding

_PREFIX_TOKEN_COUNT, _SUFFIX_TOKEN_COUNT = 96, 32


class EmbeddingIndex:
    """The vectors of a set of skills under one model. Immutable, and kept across requests."""

    def __init__(self, model: EmbeddingModel, entries: dict[str, SkillEmbedding]) -> None:
        self.model, self._names, self._entries = model, sorted(entries), entries
        vectors = np.frombuffer(b"".join(entries[name][1] for name in self._names), np.int16)
        self._vectors = vectors.reshape(-1, model.dimension).astype(np.float32)

    def embed_task(self, text: str) -> TaskEmbedding:
        """Return the embedding of the task `text`, using only its start and end if it is long."""
        (token_ids,) = self.model.encode_texts([text], {})
        del token_ids[_PREFIX_TOKEN_COUNT:-_SUFFIX_TOKEN_COUNT]
        return TaskEmbedding(self, self.model.get_token_vectors(token_ids))

    def iter_nearest_names(self, vector: Vectors) -> Iterator[str]:
        """Return the names of the skills by descending similarity to the quantized `vector`."""
        order = np.argsort(-(self._vectors @ vector), kind="stable")
        return map(self._names.__getitem__, order)

    def get_skill_embedding(self, name: str) -> SkillEmbedding:
        return self._entries[name]


class TaskEmbedding:
    """A task's vectors, which skills are compared with."""

    def __init__(self, index: EmbeddingIndex, token_vectors: Vectors) -> None:
        self._index = index
        self._vector = quantize_vector(token_vectors.sum(0))
        self._token_weights = np.linalg.norm(token_vectors, axis=1)
        self._coherence = float(
            np.linalg.norm(token_vectors.sum(0)) / (self._token_weights.sum() or 1)
        )
        self._token_directions = normalize_vectors(token_vectors)

    def iter_nearest_names(self) -> Iterator[str]:
        """Return the names of the skills, most similar first, or none if the task has no token."""
        return self._index.iter_nearest_names(self._vector) if self._vector.any() else iter(())

    def compute_similarity(self, name: str) -> Similarity | None:
        """Compare the task with the skill `name`, as whole texts and token by token.

        Return None if the task has no token.
        """
        if not self._vector.any():
            return None
        similarity = Similarity(token_count=len(self._token_weights), coherence=self._coherence)
        _, vector, token_ids = self._index.get_skill_embedding(name)
        if not token_ids:
            return similarity
        token_vectors = self._index.model.get_token_vectors(array("I", token_ids).tolist())
        cosines = self._token_directions @ normalize_vectors(token_vectors).T
        return similarity._replace(
            text=float(np.frombuffer(vector, np.int16) @ self._vector) / QUANTIZED_NORM**2,
            tokens=float((cosines.max(1) * self._token_weights).sum() / self._token_weights.sum()),
        )

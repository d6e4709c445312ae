"""The embeddings of a catalog's skills, computed in batches and cached across processes."""

from array import array
from collections.abc import Callable, Iterator
from itertools import batched

import numpy as np

from skillsd.system.cache import CacheFile
from skillsd.system.files import read_fingerprint
from skillsd.system.log import log_debug
from skillsd.system.step_limit import begin_slow_step
from skillsd.trigger.index_builder import remove_exclusions
from skillsd.trigger.segment import SkillText
from skillsd.trigger.semantic.model import EmbeddingModel, normalize_vectors, quantize_vector

_MAX_BODY_LENGTH = 1000
#: The weights of the name, the description and the start of the body in a skill's vector.
_FIELD_WEIGHTS = np.array([0.5, 1, 0.5], np.float32)
_MAX_SKILL_TOKENS = 192
#: A batch takes less time than a hook waits for the resident process.
BATCH_SIZE = 40
_BATCHES_PER_SAVE = 50

#: A skill's version, its quantized vector as int16, and the distinct tokens of its name,
#: description and keywords as uint32. A plain tuple, because it is cached with `marshal`.
type SkillEmbedding = tuple[int, bytes, bytes]


class SkillEmbedder:
    """Embeds a set of skills under one model, and keeps its progress between calls."""

    def __init__(
        self,
        model: EmbeddingModel,
        cache_key: str,
        versions: dict[str, int],
        read_text: Callable[[str], SkillText],
    ) -> None:
        """`versions` and `read_text` are as for `SkillIndex`."""
        self.model, self._versions, self._read_text = model, versions, read_text
        self._file = CacheFile("embeddings", cache_key, ("trigger", "format"))
        self._file_fingerprint: int | None = None
        self._entries: dict[str, SkillEmbedding] = {}
        self._ids_by_word: dict[str, list[int]] = {}
        self._batch_count = 0

    def list_pending_names(self) -> list[str]:
        """Return the skills that neither this object nor another process has embedded."""
        if (fingerprint := read_fingerprint(self._file.path)) != self._file_fingerprint:
            self._file_fingerprint = fingerprint
            entries = (self._file.load_value() or {}).get(self._get_model_key(), {})
            self._entries |= {
                name: entry
                for name, entry in entries.items()
                if self._versions.get(name) == entry[0]
            }
        return sorted(self._versions.keys() - self._entries.keys())

    def embed_skills(self) -> dict[str, SkillEmbedding]:
        """Return the embedding of each skill, or raise `StepLimitReached`.

        A single batch is not a slow step, so an edit takes effect at once.
        """
        batches = list(batched(self.list_pending_names(), BATCH_SIZE, strict=False))
        for names in batches:
            if len(batches) > 1:
                begin_slow_step()
            log_debug("embeddings.building", path=self._file.path, skill_count=len(names))
            self._entries |= zip(names, self._iter_embeddings(names), strict=True)
            # The first batch is saved, because it may be the only one of this process.
            if self._batch_count % _BATCHES_PER_SAVE == 0 or names is batches[-1]:
                self._file.save_value({self._get_model_key(): self._entries})
                self._file_fingerprint = read_fingerprint(self._file.path)
            self._batch_count += 1
        self._ids_by_word = {}
        return self._entries

    def _get_model_key(self) -> tuple[str, int]:
        return self.model.directory, self.model.version

    def _iter_embeddings(self, names: tuple[str, ...]) -> Iterator[SkillEmbedding]:
        """Yield the embedding of each of `names`."""
        fields = [
            field
            for text in map(self._read_text, names)
            for field in (
                text.name.rpartition(":")[2],
                " ".join(map(remove_exclusions, (text.description, *text.keywords))),
                text.body[:_MAX_BODY_LENGTH],
            )
        ]
        token_id_lists = self.model.encode_texts(fields, self._ids_by_word)
        lists_by_skill = batched(token_id_lists, len(_FIELD_WEIGHTS), strict=True)
        for name, id_lists in zip(names, lists_by_skill, strict=True):
            field_vectors = np.array([self.model.get_token_vectors(ids).sum(0) for ids in id_lists])
            name_ids, description_ids, _ = id_lists
            token_ids = list(dict.fromkeys(name_ids + description_ids))[:_MAX_SKILL_TOKENS]
            vector = quantize_vector(_FIELD_WEIGHTS @ normalize_vectors(field_vectors))
            yield (
                self._versions[name],
                vector.astype(np.int16).tobytes(),
                array("I", token_ids).tobytes(),
            )

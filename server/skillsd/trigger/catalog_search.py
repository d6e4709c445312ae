"""The indexes of one catalog, kept across requests and rebuilt when their inputs change."""

from _thread import allocate_lock
from contextlib import suppress
from itertools import islice

from skillsd.catalog.catalog import Catalog
from skillsd.catalog.snapshot import Snapshot
from skillsd.system.step_limit import StepLimitReached
from skillsd.trigger.confidence import MAX_CATALOG_SIZE
from skillsd.trigger.examples import ExampleTracker
from skillsd.trigger.index import SkillIndex
from skillsd.trigger.skill_texts import SkillTexts
lazy from skillsd.trigger.semantic.index import EmbeddingIndex
lazy from skillsd.trigger.semantic.model import EmbeddingModel
lazy from skillsd.trigger.semantic.skill_vectors import BATCH_SIZE, SkillEmbedder


class CatalogSearch:
    """The indexes of a catalog. Pass this class to `Catalog.get_derived_value`. Thread-safe."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog, self._example_tracker = catalog, ExampleTracker(catalog)
        self._lock = allocate_lock()
        self._texts: SkillTexts | None = None
        self._index: SkillIndex | None = None
        self._embedder: SkillEmbedder | None = None
        self._embedding_index: EmbeddingIndex | None = None
        self._invocable_count: tuple[tuple[str, ...], int] | None = None

    def get_indexes(
        self, model: EmbeddingModel | None, ignore_examples_of: str | None = None
    ) -> tuple[SkillIndex, EmbeddingIndex | None]:
        """Return the current term index, and the embedding index if there is a `model`.

        The latter is None while a `StepLimit` leaves skills to be embedded. The skill named
        `ignore_examples_of` is indexed without its should-trigger prompts.
        """
        with self._lock:
            texts = self._update_texts()
            if self._index is None:
                project_root = self._catalog.search_paths.settings.project.root
                self._index = SkillIndex(
                    texts.library_key, project_root, texts.versions, texts.read_text
                )
            index = self._index
            if model is None:
                self._embedder = self._embedding_index = None
            elif self._embedding_index is None or self._embedding_index.model is not model:
                self._embedding_index = None
                with suppress(StepLimitReached):
                    entries = self._get_embedder(model, texts).embed_skills()
                    self._embedding_index = EmbeddingIndex(model, entries)
            if (
                ignore_examples_of in texts.example_versions
                and ignore_examples_of in texts.versions
            ):
                text = texts.read_text(ignore_examples_of)
                index = index.copy_with_text(text._replace(examples=()))
            return index, self._embedding_index

    @property
    def has_embedding_index(self) -> bool:
        return self._embedding_index is not None

    def count_pending_embeddings(self, model: EmbeddingModel) -> int:
        """Return how many skills are not embedded, or 0 if a hook would embed them at once."""
        with self._lock:
            count = len(self._get_embedder(model, self._update_texts()).list_pending_names())
        return count if count > BATCH_SIZE else 0

    def _update_texts(self) -> SkillTexts:
        example_versions = self._example_tracker.get_versions()
        if self._texts is None or self._texts.example_versions != example_versions:
            self._texts, self._index = SkillTexts(self._catalog, example_versions), None
        return self._texts

    def _get_embedder(self, model: EmbeddingModel, texts: SkillTexts) -> SkillEmbedder:
        if self._embedder is None or self._embedder.model is not model:
            self._embedder = SkillEmbedder(
                model, texts.library_key, texts.versions, texts.read_text
            )
        return self._embedder

    def count_invocable_skills(self, snapshot: Snapshot) -> int:
        """Return how many skills the model may invoke in `snapshot`, up to `MAX_CATALOG_SIZE`."""
        entry = self._invocable_count
        if entry is None or entry[0] != snapshot.files:
            skills = self._catalog.skills.values()
            invocable_skills = (
                skill for skill in skills if not snapshot.get_denial(skill, "model")
            )
            count = sum(1 for _ in islice(invocable_skills, MAX_CATALOG_SIZE))
            entry = self._invocable_count = snapshot.files, count
        return entry[1]

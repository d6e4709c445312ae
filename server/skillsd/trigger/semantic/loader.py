"""Loading of the configured embedding model. This module needs no extra."""

from functools import lru_cache
from importlib.util import find_spec

from skillsd.errors import ErrorCode, SkillsdError
from skillsd.system.step_limit import StepLimitReached
from skillsd.trigger.semantic.location import (
    get_model_directory,
    list_missing_files,
    read_model_version,
)
lazy from skillsd.trigger.semantic.model import EmbeddingModel

_REQUIRED_MODULES = ("huggingface_hub", "numpy", "tokenizers")


def check_extra_installed() -> None:
    """Raise `no-embeddings` unless the `semantic` extra is installed."""
    if missing_modules := [name for name in _REQUIRED_MODULES if find_spec(name) is None]:
        raise SkillsdError(
            ErrorCode.NO_EMBEDDINGS,
            f"Embeddings need the `semantic` extra; {', '.join(missing_modules)} is not installed. "
            "Reinstall skillsd with it, as in `pipx install --force '.[semantic]'` in a clone.",
        )


def load_model(model: str) -> EmbeddingModel:
    """Return the model for the setting `model`, or raise `no-embeddings`. Nothing is downloaded.

    The same object is returned until a file of the model changes. Indexing its vocabulary, on the
    first load, is a slow step that may raise `StepLimitReached`.
    """
    directory = get_model_directory(model)
    result = _open_model(directory, read_model_version(directory))
    if isinstance(result, str):
        raise SkillsdError(ErrorCode.NO_EMBEDDINGS, result)
    return result


@lru_cache(maxsize=1)
def _open_model(directory: str, version: int) -> EmbeddingModel | str:
    """Return the model in `directory`, or an error message if its files are invalid."""
    check_extra_installed()
    if missing_files := list_missing_files(directory):
        return f"The embedding model {directory} has no {' or '.join(missing_files)}."
    try:
        return EmbeddingModel(directory, version)
    except StepLimitReached:
        raise
    except Exception as error:  # tokenizers raises `Exception` itself
        return f"The embedding model {directory} did not load: {error}."

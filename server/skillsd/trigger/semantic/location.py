"""Where the files of an embedding model are stored. This module needs no extra."""

import os
import re

from skillsd.system import directories
from skillsd.system.files import read_fingerprint

TOKENIZER_FILE, WEIGHTS_FILE = MODEL_FILES = ("tokenizer.json", "model.safetensors")
_HUB_NAME_PATTERN = re.compile(r"[A-Za-z0-9][\w.-]*/[A-Za-z0-9][\w.-]*", re.ASCII)


def is_hub_name(model: str) -> bool:
    """Return whether `model` has the form `owner/name` of a Hugging Face model."""
    return _HUB_NAME_PATTERN.fullmatch(model) is not None


def get_model_directory(model: str) -> str:
    """Return the directory of `model`: a hub name, or a path relative to `config.toml`."""
    if is_hub_name(model):
        return os.path.join(directories.get_data_directory(), "embeddings", *model.split("/"))
    return os.path.normpath(
        os.path.join(directories.get_config_directory(), os.path.expanduser(model))
    )


def list_missing_files(directory: str) -> list[str]:
    return [name for name in MODEL_FILES if not os.path.isfile(os.path.join(directory, name))]


def read_model_version(directory: str) -> int:
    """Return a number that changes whenever a file of the model in `directory` does."""
    return hash(tuple(read_fingerprint(os.path.join(directory, name)) or 0 for name in MODEL_FILES))

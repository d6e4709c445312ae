"""Download of an embedding model from the Hugging Face hub."""

from huggingface_hub import constants, hf_hub_download

from skillsd.errors import ErrorCode, SkillsdError
from skillsd.trigger.semantic.loader import load_model
from skillsd.trigger.semantic.location import MODEL_FILES, get_model_directory

_MAX_TIMEOUT_SECONDS = 3600


def download_model(name: str) -> None:
    """Download the hub model `name` to the data directory, unless a usable copy is there."""
    try:
        load_model(name)
    except SkillsdError:
        for file_name in MODEL_FILES:
            _download_file(name, file_name)


def _download_file(name: str, file_name: str) -> None:
    # Connecting raises `OverflowError` if the variable of this name is set to mean "no timeout".
    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, _MAX_TIMEOUT_SECONDS)
    try:
        # Forced, because the library would keep a damaged copy.
        hf_hub_download(name, file_name, local_dir=get_model_directory(name), force_download=True)
    except Exception as error:  # the library's HTTP, storage and validation errors share no base
        cause = str(error.__cause__ or error).strip().partition("\n")[0].rstrip(".")
        raise SkillsdError(
            ErrorCode.NO_EMBEDDINGS,
            f"Cannot download {file_name} of the model {name}: {cause}. "
            "Check the name and the connection, or pass a directory that contains the model.",
        ) from None

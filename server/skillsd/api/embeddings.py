"""Enables and disables matching by a static embedding model."""

import os
from typing import NamedTuple

from skillsd.catalog.snapshot import Snapshot
from skillsd.catalog.workspace import StrPath, Workspace
from skillsd.errors import ErrorCode, SkillsdError
from skillsd.settings.config import get_user_config_path
from skillsd.trigger.config import get_embeddings_options
from skillsd.trigger.semantic.loader import check_extra_installed, load_model
from skillsd.trigger.semantic.location import MODEL_FILES, get_model_directory, is_hub_name
lazy from skillsd.api.boundary import resolve_path
lazy from skillsd.settings.override_formats import edit_toml_table
lazy from skillsd.settings.override_history import open_switch_file
lazy from skillsd.trigger.catalog_search import CatalogSearch
lazy from skillsd.trigger.matching import match_skills
lazy from skillsd.trigger.semantic.download import download_model

DEFAULT_MODEL = "minishlab/potion-multilingual-128M"


class EmbeddingsState(NamedTuple):
    """The result of `enable_embeddings` and `disable_embeddings`."""

    enabled: bool
    #: The hub name or directory of the model that is now enabled, or was until now.
    model: str | None
    directory: str | None
    #: The `config.toml` that holds the setting.
    path: str


def enable_embeddings(workspace: Workspace, source: StrPath | None = None) -> EmbeddingsState:
    """Use the model in the directory `source`, or download the hub model of that name.

    `source` defaults to the configured model, and then to `DEFAULT_MODEL`. The setting changes
    only after the model has loaded.
    """
    check_extra_installed()
    configured_model = get_embeddings_options(workspace.get_snapshot().settings.config).model
    model = (
        configured_model or DEFAULT_MODEL
        if source is None
        else _parse_source(workspace, os.fspath(source))
    )
    if is_hub_name(model):
        download_model(model)
    try:
        load_model(model)
    except SkillsdError as error:
        message = f"{error.message} Pass a model2vec model, which has {' and '.join(MODEL_FILES)}."
        raise SkillsdError(error.code, message) from None
    _write_model_setting(workspace, model)
    match_skills(workspace.get_snapshot(), "skill")  # embeds the skills, so that no hook has to
    return EmbeddingsState(True, model, get_model_directory(model), get_user_config_path())


def disable_embeddings(workspace: Workspace) -> EmbeddingsState:
    """Match by words alone. The model's files are kept."""
    model = get_embeddings_options(workspace.get_snapshot().settings.config).model
    if not model:
        return EmbeddingsState(False, None, None, get_user_config_path())
    _write_model_setting(workspace, None)
    return EmbeddingsState(False, model, get_model_directory(model), get_user_config_path())


def describe_embeddings(snapshot: Snapshot) -> tuple[bool, str]:
    """Return whether matching uses embeddings, with the model's name or the cause and remedy."""
    try:
        model = get_embeddings_options(snapshot.settings.config).model
        if not model:
            return False, "off. `skillsd embeddings enable` adds paraphrases and other languages."
        loaded_model = load_model(model)
    except SkillsdError as error:
        remedy = "Matching uses words alone until `skillsd embeddings enable` succeeds."
        return False, f"{error.message} {remedy}"
    search = snapshot.catalog.get_derived_value(CatalogSearch)
    if pending_count := search.count_pending_embeddings(loaded_model):
        return False, (
            f"{model} is still loading: {pending_count:,} skills are not embedded yet, so hooks "
            "use words alone. `skillsd embeddings enable` embeds them now."
        )
    return True, model


def _write_model_setting(workspace: Workspace, model: str | None) -> None:
    """Set `embeddings.model` in the user's `config.toml`, or delete it if `model` is None."""
    user_file = workspace.get_snapshot().settings.config.user
    # The table has no other setting, but its key may be in any letter case.
    key = next(iter(user_file.tables.get("embeddings", ())), "model")
    with open_switch_file(user_file.path, "", lambda _: ()) as file:
        file.write_text(edit_toml_table(file.text, ["embeddings"], key, model))


def _parse_source(workspace: Workspace, source: str) -> str:
    """Return the absolute path of `source` if it is a directory, and otherwise its hub name."""
    if source and os.path.isdir(path := resolve_path(workspace, source)):
        return path
    name = source.removeprefix("https://huggingface.co/").removesuffix("/")
    if not is_hub_name(name):
        raise SkillsdError(
            ErrorCode.NOT_FOUND,
            f"The model {source!r:.200} is neither a directory nor a hub name. "
            f"Pass an existing directory, or a name such as {DEFAULT_MODEL}.",
        )
    return name

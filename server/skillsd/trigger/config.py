"""The `[match]`, `[prompt]` and `[embeddings]` settings, readable without Jinja or the index."""

from typing import NamedTuple

from skillsd.settings.config import Config


class MatchOptions(NamedTuple):
    threshold: float = 0.5


class PromptOptions(NamedTuple):
    budget: int = 8000
    template: str = ""


class EmbeddingsOptions(NamedTuple):
    #: A hub name or a directory. Empty if embeddings are disabled.
    model: str = ""


def get_embeddings_options(config: Config) -> EmbeddingsOptions:
    return config.get_section("embeddings", EmbeddingsOptions)


def get_match_options(config: Config) -> MatchOptions:
    return config.get_section("match", MatchOptions, project_may_set=["threshold"])


def get_prompt_options(config: Config) -> PromptOptions:
    return config.get_section("prompt", PromptOptions, project_may_set=["budget"])

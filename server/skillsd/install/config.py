"""The `[library]` configuration, in a separate module so that reading it imports no installer."""

from typing import Literal, NamedTuple

from skillsd.settings.config import Config

ModelToolName = Literal["create_skill", "install_skill", "remove_skill"]


class InstallConfig(NamedTuple):
    """The `[library]` table of the user's config.toml."""

    model_tools: tuple[ModelToolName, ...] = ()


def get_enabled_tools(config: Config) -> tuple[ModelToolName, ...]:
    return config.get_section("library", InstallConfig).model_tools

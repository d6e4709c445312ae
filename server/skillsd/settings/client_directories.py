"""The directories in which agent clients other than Claude Code keep settings and skills."""

import os

from skillsd.system.directories import get_home_directory

#: The directories of a project that contain one client's own `skills` directory.
OTHER_CLIENT_DIRECTORY_NAMES = (
    ".github",
    ".cursor",
    ".gemini",
    ".codex",
    ".opencode",
    ".goose",
    ".windsurf",
    ".cline",
    ".kiro",
)


def get_codex_home() -> str:
    return os.environ.get("CODEX_HOME") or os.path.join(get_home_directory(), ".codex")


def get_xdg_config_home() -> str:
    """Return `XDG_CONFIG_HOME` or its default, which these clients use on every platform."""
    return os.environ.get("XDG_CONFIG_HOME") or os.path.join(get_home_directory(), ".config")


def list_personal_skill_directories() -> list[str]:
    """Return each client's own user-level skills directory, whether or not it exists."""
    home, config_home = get_home_directory(), get_xdg_config_home()
    parents = (
        *(f"{home}/{name}" for name in (".copilot", ".cursor", ".gemini")),
        get_codex_home(),
        *(f"{config_home}/{name}" for name in ("opencode", "agents", "amp", "goose")),
        *(f"{home}/{name}" for name in (".codeium/windsurf", ".cline", ".kiro")),
    )
    return [os.path.abspath(f"{parent}/skills") for parent in parents]

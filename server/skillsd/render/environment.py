"""Builds the environment of the commands, hooks and MCP servers that skillsd starts."""

import os
import re
from collections.abc import Iterator

from skillsd.catalog.locations import SearchPaths
from skillsd.settings.layers import Settings
from skillsd.system.processes import build_child_environment
lazy from skillsd.settings.sandbox_policy import list_excluded_variables

# These select the user's own directories and skillsd's behaviour, so a project cannot set them.
_USER_ONLY_NAME_PATTERN = r"(?i)HOME|USERPROFILE|TE?MP(DIR)?|CLAUDE_CONFIG_DIR|(XDG|SKILLSD)_.*"


def build_command_environment(
    search_paths: SearchPaths, *, applies_sandbox_policy: bool = False
) -> dict[str, str]:
    """Return the child environment with the settings' `env` and each trusted plugin's `bin/`.

    With `applies_sandbox_policy`, the variables that the sandbox settings deny are omitted.
    """
    settings = search_paths.settings
    is_sandboxed = applies_sandbox_policy and settings.is_switch_on("sandbox.enabled")
    environment = build_child_environment(
        list_excluded_variables(settings) if is_sandboxed else (),
        overrides=dict(_iter_settings_variables(settings)),
    )
    bin_directories = [
        components.bin_directory
        for components in search_paths.plugins.components
        if components.bin_directory and components.plugin.trusted
    ]
    if bin_directories:  # last, so that a plugin cannot replace an installed program
        environment["PATH"] = os.pathsep.join(
            [environment.get("PATH") or os.defpath, *bin_directories]
        )
    return environment


def _iter_settings_variables(settings: Settings) -> Iterator[tuple[str, str]]:
    """Yield the valid entries of `env`, in ascending precedence. An untrusted layer has none."""
    for layer, variables in settings.get_values("env"):
        for name, value in variables.items() if isinstance(variables, dict) else ():
            text = str(value).lower() if isinstance(value, bool) else str(value)
            is_valid = isinstance(value, str | int | float) and re.fullmatch(
                r"[A-Za-z_]\w*=[^\0\ud800-\udfff]*", f"{name}={text}"
            )
            is_project_layer = layer.tier not in ("user", "managed")
            is_reserved = is_project_layer and re.fullmatch(_USER_ONLY_NAME_PATTERN, name)
            if is_valid and "=" not in name and not is_reserved:
                yield name, text

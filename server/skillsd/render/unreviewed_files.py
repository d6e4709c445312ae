"""Keeps a client's hook from running, outside the sandbox, a file that a model may have written."""

import os
from collections.abc import Callable, Iterable

from skillsd.settings.layers import Settings
from skillsd.system.windows_paths import resolve_shell_path
lazy from skillsd.permissions.shell import programs
lazy from skillsd.permissions.shell.expansion import expand_words, list_working_directories
lazy from skillsd.permissions.shell.parser import Script

UNREVIEWED_REASON_SUFFIX = "Review the file, then run `skillsd trust`"


def find_unreviewed_reason(
    paths: Iterable[str], is_unreviewed: Callable[[str], bool]
) -> str | None:
    """Return a reason that names the first of `paths` that `is_unreviewed` accepts, or None."""
    path = next(filter(is_unreviewed, paths), None)
    return path and f"a model may have changed {path}. {UNREVIEWED_REASON_SUFFIX}"


def list_environment_files(settings: Settings) -> list[str]:
    """Return the project's settings files with `env`, which can replace any program."""
    layers = (layer for layer, variables in settings.get_values("env") if variables)
    return [layer.path for layer in layers if layer.tier in ("project", "local")]


def list_executed_files(script: Script, start_directory: str) -> list[str]:
    """Return the existing files that `script` runs by their path, or passes to an interpreter."""
    words = [
        word
        for command in script.list_possible_commands()
        for word in programs.list_executed_words(command)
    ]
    paths = (
        os.path.normpath(resolve_shell_path(directory, text))
        for directory in list_working_directories(script.all_commands, start_directory)[0]
        for text in expand_words(words, directory)[0]
    )
    return list(filter(os.path.isfile, paths))

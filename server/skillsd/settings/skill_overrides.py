"""Enables or disables a skill, in the settings file that Claude Code also reads."""

import os
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, suppress

from skillsd.errors import ErrorCode, Problem, SkillsdError
from skillsd.settings.config import get_user_config_path
from skillsd.settings.layers import OVERRIDE_STATES, Settings
from skillsd.settings.override_formats import (
    read_disabled_plugin_skills,
    read_overrides,
    write_override,
    write_plugin_switch,
)
from skillsd.settings.override_history import (
    SwitchFile,
    get_previous_state,
    open_switch_file,
    read_text,
)
from skillsd.settings.sources import get_local_settings_path, get_user_settings_path
from skillsd.system.files import FileDependencies
from skillsd.system.json_store import read_object
from skillsd.system.paths import is_inside


def set_skill_override(
    settings: Settings, name: str, *, enabled: bool, everywhere: bool, aliases: Sequence[str] = ()
) -> str:
    """Set the skill's `skillOverrides` entry to `off`, or undo that. Return the settings file.

    Enabling restores the state from before `disable`, and never relaxes a state other than `off`.
    `aliases` are the other keys whose override applies to the skill, in order of precedence.
    """
    project = settings.project
    path = get_user_settings_path() if everywhere else get_local_settings_path(project)
    if not (everywhere or project.trusted or is_inside(os.path.realpath(path), project.root)):
        message = (
            f"{path} resolves outside the untrusted project {project.root}. Use --global, or run "
            "`skillsd trust`."
        )
        raise SkillsdError(ErrorCode.PERMISSION_DENIED, message)
    if isinstance(problem := read_object(path), Problem):
        raise SkillsdError(ErrorCode.INVALID_SETTINGS, f"{problem} Nothing was changed.")
    names = (name, *aliases)
    with _open_settings(path) as file:
        if enabled:
            for key in names:
                _enable_skill(file, key)
            if project.trusted and not everywhere:
                _override_other_files(file, project.start, names)
        elif name not in file.disabled_names:
            text = write_override(file.text, name, "off")
            file.save_disabled_state(name, _get_last_enabled_state(file.text, name), text)
    override = Settings(project.start, FileDependencies()).get_override(names)
    if (override.value == "off") == enabled:
        remediation = "Edit that file."
        if override.source == get_user_settings_path():
            remediation = (
                "Use --global, or run `skillsd trust` so that the project can override it."
            )
        message = f"Skill `{name}` is still `{override.value}`, as set in {override.source}. "
        raise SkillsdError(ErrorCode.OVERRIDDEN, message + remediation)
    return path


def _open_settings(path: str) -> AbstractContextManager[SwitchFile]:
    def list_disabled_names(text: str) -> set[str]:
        states = {entry.name: entry.state for entry in read_overrides(text)}
        return {name for name, state in states.items() if state == "off"}

    return open_switch_file(path, "{}\n", list_disabled_names)


def _get_last_enabled_state(text: str, name: str) -> str | None:
    """Return the last state other than `off` that `text` specifies for `name`."""
    states = (entry.state for entry in reversed(read_overrides(text)) if entry.name == name)
    return next((state for state in states if state != "off"), None)


def _enable_skill(file: SwitchFile, name: str) -> None:
    if name in file.disabled_names:
        state = file.previous_states.get(name) or _get_last_enabled_state(file.text, name)
        file.save_enabled_state(name, write_override(file.text, name, state))


def _override_other_files(file: SwitchFile, start: str, names: Sequence[str]) -> None:
    """Write the skill's previous state to `file` if another settings file disables the skill."""
    settings = Settings(start, FileDependencies())
    if settings.get_override(names).value != "off":
        return
    state = max(_iter_enabled_states(settings, names), key=OVERRIDE_STATES.index, default="on")
    original_text = file.text
    file.write_text(write_override(original_text, names[0], state))
    if Settings(start, FileDependencies()).get_override(names).value == "off":
        file.write_text(original_text)


def _iter_enabled_states(settings: Settings, names: Sequence[str]) -> Iterator[str]:
    """Yield each settings file's state for `names`, with `off` replaced by the previous state."""
    for path in settings.files:
        with suppress(OSError, ValueError, RecursionError):
            for name, state, _ in read_overrides(read_text(path)[0]):
                if name in names:
                    yield state if state != "off" else get_previous_state(path, name) or "on"


def set_plugin_skill_enabled(settings: Settings, name: str, *, enabled: bool) -> str:
    """Enable or disable the plugin skill `name` in `config.toml`, and return that file's path.

    `skillOverrides` does not apply to plugin skills.
    """
    path, start = get_user_config_path(), settings.project.start
    problems = Settings(start, FileDependencies()).problems
    if problem := next((candidate for candidate in problems if candidate.path == path), None):
        raise SkillsdError(ErrorCode.INVALID_SETTINGS, f"{problem} Nothing was changed.")
    with open_switch_file(path, "", read_disabled_plugin_skills) as file:
        if enabled and name in file.disabled_names:
            file.save_enabled_state(name, write_plugin_switch(file.text, name, disabled=False))
        elif not enabled and name not in file.disabled_names:
            file.save_disabled_state(
                name, None, write_plugin_switch(file.text, name, disabled=True)
            )
    if enabled and (
        override := Settings(start, FileDependencies()).disabled_plugin_skills.get(name)
    ):
        raise SkillsdError(
            ErrorCode.OVERRIDDEN,
            f"Skill `{name}` is still `off`, as set in {override.source}. Edit that file.",
        )
    return path

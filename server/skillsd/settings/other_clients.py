"""Reads the skills that the user has disabled in Codex's and OpenCode's configuration."""

import os
from collections.abc import Iterator
from typing import Any, NamedTuple
lazy import tomllib

from skillsd.errors import Problem
from skillsd.settings.client_directories import get_codex_home, get_xdg_config_home
from skillsd.settings.trust import Project
from skillsd.system import directories
from skillsd.system.files import FileDependencies, read_bytes
from skillsd.system.generated import remove_generated_tables
from skillsd.system.windows_paths import join_untrusted_path
lazy from skillsd.settings.recovery import parse_pairs
lazy from skillsd.system.json_store import parse_jsonc_object

_SIZE_LIMIT = 1 << 20
_OPENCODE_NAMES = ("opencode.json", "opencode.jsonc")


class ClientSwitch(NamedTuple):
    """One entry of another client's configuration."""

    source: str
    #: A `skillOverrides` value.
    state: str
    #: A pattern with `*` wildcards for the skill's name, or empty if `path` selects it.
    name_pattern: str = ""
    #: The real path of the skill's file or directory.
    path: str = ""
    #: The last match in a group wins. Project files form a separate group, so they cannot relax
    #: the user's restrictions.
    group: str = ""


def load_client_switches(
    project: Project, dependencies: FileDependencies, warnings: list[Problem]
) -> list[ClientSwitch]:
    """Return the switches in ascending precedence. Unparsable files are added to `warnings`."""
    readers = [(os.path.join(get_codex_home(), "config.toml"), _parse_codex_switches, "codex")]
    config_directories = [(os.path.join(get_xdg_config_home(), "opencode"), "opencode")]
    for directory in reversed(list(directories.iter_ancestors(project.start, project.root))):
        config_directories += [
            (directory, "project"),
            (os.path.join(directory, ".opencode"), "project"),
        ]
    for directory, group in config_directories:
        paths = (os.path.join(directory, name) for name in _OPENCODE_NAMES)
        readers += [(path, _parse_opencode_switches, group) for path in paths]
    switches: list[ClientSwitch] = []
    for path, parse_switches, group in readers:
        if not dependencies.track_path(path):
            continue
        data = b""
        try:
            data = read_bytes(path, _SIZE_LIMIT)
            parsed = list(parse_switches(data, path)) if b"skill" in data else []
        except (OSError, ValueError, RecursionError) as error:
            message = f"The file cannot be parsed, so its skill settings may be incomplete: {error}"
            warnings.append(Problem(path, message))
            parsed = list(_recover_switches(data, path))
        switches += (switch._replace(group=group) for switch in parsed)
    return switches


def _recover_switches(data: bytes, source: str) -> Iterator[ClientSwitch]:
    """Yield the restrictions that can be recognised in a file with a syntax error."""
    if source.endswith(".toml"):
        data = remove_generated_tables(data.decode(errors="replace")).encode()
        for table in data.split(b"[[skills.config]]")[1:]:
            entry = dict(parse_pairs(table.partition(b"\n[")[0]))
            yield from _create_codex_switch(entry, entry.get("enabled") == "false", source)
        return
    for pattern, action in parse_pairs(data.partition(b'"skill"')[2].partition(b"}")[0]):
        if action == "deny" and pattern != "*":
            yield ClientSwitch(source, "user-invocable-only", name_pattern=pattern)


def _get_nested_value(value: Any, *keys: str) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _parse_codex_switches(data: bytes, source: str) -> Iterator[ClientSwitch]:
    # The tables of `skillsd setup` hide a skill from Codex's own listing, and disable nothing.
    text = remove_generated_tables(data.decode("utf-8-sig"))
    if "skills]" not in text and "skills.config" not in text:  # avoids importing tomllib
        return
    entries = _get_nested_value(tomllib.loads(text), "skills", "config")
    if not isinstance(entries, list):
        return
    for entry in entries:
        yield from _create_codex_switch(entry, _get_nested_value(entry, "enabled") is False, source)


def _create_codex_switch(entry: Any, is_off: bool, source: str) -> Iterator[ClientSwitch]:
    state = "off" if is_off else "on"
    if isinstance(name := _get_nested_value(entry, "name"), str):
        yield ClientSwitch(source, state, name_pattern=name)
    elif isinstance(path := _get_nested_value(entry, "path"), str) and "\0" not in path:
        path = join_untrusted_path(os.path.dirname(source), os.path.expanduser(path))
        yield ClientSwitch(source, state, path=os.path.realpath(path))


def _parse_opencode_switches(data: bytes, source: str) -> Iterator[ClientSwitch]:
    actions = _get_nested_value(parse_jsonc_object(data), "permission", "skill")
    if not isinstance(actions, dict):
        return
    for pattern, action in actions.items():
        # Denying `*` disables OpenCode's built-in skill tool, not any individual skill.
        if pattern != "*" or action != "deny":
            state = "user-invocable-only" if action == "deny" else "on"
            yield ClientSwitch(source, state, name_pattern=pattern)

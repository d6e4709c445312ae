"""Reads and edits a skill's state in the text of a settings file or of `config.toml`."""

import re
from collections.abc import Iterable
from typing import Any, NamedTuple
lazy import tomllib

lazy import tomlkit

from skillsd.format.names import parse_skill_name
from skillsd.settings.layers import OVERRIDE_STATES
from skillsd.system import json_editor

_TABLE_KEY = "skillOverrides"


class OverrideEntry(NamedTuple):
    """One member of a `skillOverrides` object."""

    name: str
    #: One of `OVERRIDE_STATES`.
    state: str
    #: The table key and the member key, as they appear in the file.
    key_path: tuple[str, str]


def read_overrides(text: str) -> list[OverrideEntry]:
    """Return every override in the JSON `text`, in order. Raises `ValueError` for invalid JSON."""
    table_keys = dict.fromkeys(key for key, _ in _read_tables(text))
    return [
        OverrideEntry(parse_skill_name(key), _normalize_state(value), (table_key, key))
        for table_key in table_keys
        for key, value in json_editor.read_members(text, [table_key])
    ]


def write_override(text: str, name: str, state: str | None) -> str:
    """Return the JSON `text` with the override for `name` set to `state`, or deleted if None."""
    key_paths = dict.fromkeys(
        entry.key_path for entry in read_overrides(text) if entry.name == name
    )
    if state is None:
        for key_path in key_paths:
            text = json_editor.delete_value(text, key_path)
        return text
    tables = dict(_read_tables(text))
    table_key = _TABLE_KEY if _TABLE_KEY in tables else next(iter(tables), _TABLE_KEY)
    if table_key in tables and tables[table_key] in (None, False, "", []):
        text = json_editor.set_value(text, [table_key], {})
    for key_path in key_paths or [(table_key, name)]:
        text = json_editor.set_value(text, key_path, state)
    return text


def _read_tables(text: str) -> list[tuple[str, Any]]:
    members = json_editor.read_members(text)
    return [(key, value) for key, value in members if key.strip().lower() == _TABLE_KEY.lower()]


def _normalize_state(value: object) -> str:
    """Return the state that `Settings` applies for `value`, which may be invalid."""
    state = str(value).strip().lower()
    return state if state in OVERRIDE_STATES else "user-invocable-only"


def read_disabled_plugin_skills(text: str) -> list[str]:
    """Return `skills.disabled` from the TOML `text`."""
    document = tomllib.loads(text.removeprefix("\ufeff"))
    table = document.get(_find_key_variant(document, "skills"), {})
    return list(table.get(_find_key_variant(table, "disabled"), []))


def write_plugin_switch(text: str, name: str, *, disabled: bool) -> str:
    """Return the TOML `text` with `name` added to or removed from `skills.disabled`."""
    document = _parse_editable_toml(text)
    table = document.setdefault(_find_key_variant(document, "skills"), tomlkit.table())
    names = table.setdefault(_find_key_variant(table, "disabled"), tomlkit.array())
    while name in names:
        names.remove(name)
    if disabled:
        names.append(name)
    return _format_edited_toml(document, text)


def edit_toml_table(text: str, table_path: Iterable[str], key: str, value: object) -> str:
    """Return the TOML `text` with `key` of the table at `table_path` set, or deleted for None."""
    document = _parse_editable_toml(text)
    table: Any = document
    for name in table_path:
        table = table.setdefault(_find_key_variant(table, name), {})
    if value is None:
        del table[key]
    else:
        table[key] = value
    return _format_edited_toml(document, text)


def _parse_editable_toml(text: str) -> tomlkit.TOMLDocument:
    """Parse `text`, or raise `ValueError` if writing it back would change other lines."""
    source = text.removeprefix("\ufeff")
    document = tomlkit.parse(source)
    if tomlkit.dumps(document) != source:
        raise ValueError(
            "editing would reorder the TOML tables; make the items of each `[[array]]` adjacent"
        )
    return document


def _format_edited_toml(document: tomlkit.TOMLDocument, original_text: str) -> str:
    """Return `document` as text, with the byte order mark and line endings of `original_text`."""
    source = original_text.removeprefix("\ufeff")
    edited_text = tomlkit.dumps(document)
    # tomlkit ends the lines that it adds with LF.
    if "\r\n" in source and not re.search(r"(?<!\r)\n", source):
        edited_text = re.sub(r"(?<!\r)\n", "\r\n", edited_text)
    return original_text.removesuffix(source) + edited_text


def _find_key_variant(keys: Iterable[str], key: str) -> str:
    """Return the variant of `key` that `Config` reads: the last case-insensitive match."""
    return next((candidate for candidate in reversed(list(keys)) if candidate.lower() == key), key)

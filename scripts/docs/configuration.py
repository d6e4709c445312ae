"""Renders the configuration reference from the classes that parse each TOML table.

Keys, types and defaults come from the classes, and descriptions from configuration.toml.
"""

import json
import pkgutil
import tomllib
from collections.abc import Iterator, Mapping
from pathlib import Path
from types import NoneType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

from scripts.docs.markdown import format_page, format_table

TABLES = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
_TOML_TYPE_NAMES = {str: "string", int: "integer", float: "number", bool: "boolean"}


def _describe_type(annotation: Any) -> str:
    annotation = getattr(annotation, "__value__", annotation)
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Literal:
        return " or ".join(f"`{value}`" for value in arguments)
    if origin is Union:
        return ", or ".join(_describe_type(item) for item in arguments if item is not NoneType)
    if origin is tuple:
        return f"array of {_describe_type(arguments[0])}"
    return "table" if origin in (dict, Mapping) else _TOML_TYPE_NAMES[annotation]


def _format_default(value: object) -> str:
    return f"`{json.dumps(value)}`" if isinstance(value, int | float) or value else ""


def _describe_table(name: str, table: dict[str, Any]) -> Iterator[str]:
    options_class = pkgutil.resolve_name(table["class"])
    if differing_keys := table["keys"].keys() ^ set(options_class._fields):
        raise ValueError(
            f"[{name}.keys] in scripts/docs/configuration.toml and {table['class']} "
            f"differ in {sorted(differing_keys)}."
        )
    rows = (
        (
            f"`{key}`",
            _describe_type(annotation),
            _format_default(options_class._field_defaults[key]),
            table["keys"][key],
        )
        for key, annotation in get_type_hints(options_class).items()
    )
    yield f"## `[{table.get('heading', name)}]`"
    yield table["summary"]
    yield format_table(("Key", "Type", "Default", "Meaning"), rows)


def render_configuration_page() -> str:
    blocks = [
        "skillsd's own options are in two TOML files. Permission rules, hooks and skill overrides "
        "are in [Claude Code's settings](settings.md) instead, and some options have an "
        "[environment variable](environment.md).",
        format_table(
            ("File", "Location"),
            [
                ("Your `config.toml`", "The [config directory](storage.md#directories)"),
                (
                    "A project's `skillsd.toml`",
                    "The working directory, or else its nearest parent up to the git root",
                ),
            ],
        ),
        '```toml\n[skills]\ndirs = ["~/team-skills"]\n\n[match]\nthreshold = 0.6\n```',
        "A project sets only the keys that its table names below, and they override yours. Most "
        "need the project to be [trusted](../concepts/security.md#trust). Keys match in any letter "
        "case and with `-` or `_`. An unknown key or a wrong type is an `invalid-settings` error. "
        "A key without a default is empty. The optional top-level `version` must be 1.",
        *(block for item in TABLES.items() for block in _describe_table(*item)),
    ]
    return format_page("Configuration", blocks)

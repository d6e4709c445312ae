"""Answers the calls of a case's mock MCP tools."""

import json
import re
from typing import Any

from skillsd.evaluation.cases import MockTool
from skillsd.evaluation.patterns import find_matches

#: An expectation of the form `/pattern/flags`.
EXPECTED_PATTERN = re.compile(r"/(.+)/([is]*)")
_TYPES_BY_NAME = {
    "string": (str,),
    "number": (int, float),
    "boolean": (bool,),
    "array": (list,),
    "object": (dict,),
}
_SUBSTITUTION_PATTERN = re.compile(r"\{\{(?:input\.([\w.-]+)|file:((?:[^{}]|\{[\w.-]+\})++))\}\}")
_PATH_FIELD_PATTERN = re.compile(r"\{input\.([\w.-]+)\}")


def find_violation(mock: MockTool, arguments: dict[str, Any]) -> str | None:
    """Return how `arguments` violate the `expect` field of `mock`, or None."""
    for path, expected in mock.expectations.items():
        if not _is_expected(value := _get_field(arguments, path), expected):
            return f"`{path}` of `{mock.name}` must be {expected}; got {json.dumps(value):.200}."
    return None


def format_answer(mock: MockTool, arguments: dict[str, Any]) -> str:
    """Return the filled template of `mock`. Raises `KeyError` for a missing fixture."""

    def format_field(match: re.Match[str]) -> str:
        return _format_value(_get_field(arguments, match[1]))

    def substitute(match: re.Match[str]) -> str:
        if match[1]:
            return format_field(match)
        return mock.fixtures[_PATH_FIELD_PATTERN.sub(format_field, match[2])]

    return _SUBSTITUTION_PATTERN.sub(substitute, mock.template or "")


def _get_field(value: Any, dotted_path: str) -> object:
    for key in dotted_path.split("."):
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _format_value(value: object) -> str:
    return "" if value is None else value if isinstance(value, str) else json.dumps(value)


def _is_expected(value: object, expected: str | list[str]) -> bool:
    if value is None:
        return False
    if isinstance(expected, list):
        return _format_value(value) in expected
    if expected in _TYPES_BY_NAME:
        return type(value) in _TYPES_BY_NAME[expected]
    if match := EXPECTED_PATTERN.fullmatch(expected):
        return bool(find_matches(match[1], match[2], _format_value(value), 1))
    return _format_value(value) == expected

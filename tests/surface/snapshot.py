"""Snapshots of the public surface: one fact per line, sorted, with no prose.

A removed line is a breaking change. After an intended change, rewrite the files with
`SKILLSD_TEST_UPDATE_SNAPSHOTS=1 pytest tests/surface` and review the diff.
"""

import json
import os
from pathlib import Path

import pytest

SNAPSHOT_DIRECTORY = Path(__file__).parent / "snapshots"
_UPDATE_VARIABLE = "SKILLSD_TEST_UPDATE_SNAPSHOTS"

#: Suffixes of the key paths whose values are enumerated.
_ENUMERATED_PATHS = (
    *(".access", ".actor", ".code", ".command.command", ".context", ".hookEventName", ".kind"),
    *(".level", ".optionId", ".retired_because", ".role", ".scope", ".sessionUpdate", ".severity"),
    *(".state", ".status", ".stop_reason", ".stopReason", ".verdict"),
    ".recent_uses[].reason",
)
#: Keys whose values are prose, or change with each release.
_UNSTABLE_KEYS = frozenset(
    {"description", "enumNames", "instructions", "summary", "title", "version"}
)
_TYPE_NAMES = {
    dict: "object",
    list: "array",
    str: "string",
    bool: "boolean",
    int: "number",
    float: "number",
    type(None): "null",
}


def assert_snapshot(name, facts):
    """Fail unless the lines in `facts` equal those of `snapshots/NAME.txt`."""
    __tracebackhide__ = True
    path, actual = SNAPSHOT_DIRECTORY / f"{name}.txt", set(facts)
    assert actual, f"no facts were collected for {path.name}"
    if os.environ.get(_UPDATE_VARIABLE) == "1":
        path.write_text("".join(f"{line}\n" for line in sorted(actual)), newline="\n")
    expected = set(path.read_text().splitlines())
    if actual != expected:
        lines = [f"- {line}" for line in sorted(expected - actual)]
        lines += [f"+ {line}" for line in sorted(actual - expected)]
        remedy = f"Restore each `-` line. To accept `+` lines, set {_UPDATE_VARIABLE}=1."
        pytest.fail("\n".join([f"{path.name} differs. {remedy}", *lines]), pytrace=False)


def describe_shape(label, value, path="$"):
    """Yield each key path of the JSON `value` with its type, or with its value if enumerated."""
    if isinstance(value, str | int) and path.endswith(_ENUMERATED_PATHS):
        yield f"{label}: {path} = {json.dumps(value)}"
    else:
        yield f"{label}: {path} is {_TYPE_NAMES[type(value)]}"
    if isinstance(value, dict):
        for key, member in value.items():
            yield from describe_shape(label, member, f"{path}.{key}")
    elif isinstance(value, list):
        for element in value:
            yield from describe_shape(label, element, f"{path}[]")


def describe_values(label, value, path="$"):
    """Yield each leaf of a JSON declaration, such as a schema, with its value.

    An array element is identified by its `name`, if it has one.
    """
    if value and isinstance(value, dict):
        for key, member in value.items():
            if key in _UNSTABLE_KEYS and not isinstance(member, dict):
                yield f"{label}: {path}.{key} is {_TYPE_NAMES[type(member)]}"
            else:
                yield from describe_values(label, member, f"{path}.{key}")
    elif value and isinstance(value, list):
        for element in value:
            name = element.get("name", "") if isinstance(element, dict) else ""
            yield from describe_values(label, element, f"{path}[{name}]")
    else:
        yield f"{label}: {path} = {json.dumps(value)}"

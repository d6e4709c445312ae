"""Reads the `mocks/SERVER/TOOL.md` files of `claude plugin eval`, and adds them to a case."""

import json
import os
from collections.abc import Iterator
from glob import glob
from typing import Literal

import msgspec

from skillsd.errors import Problem
from skillsd.evaluation.cases import (
    Case,
    Grader,
    JudgeCheck,
    MockTool,
    RegexCheck,
    Suite,
    ToolCountCheck,
    ToolOrderCheck,
)
from skillsd.evaluation.file_sets import list_files
from skillsd.evaluation.formats.fields import CaseError, Fields, parse_markdown, read_text
from skillsd.evaluation.mocks import EXPECTED_PATTERN

type _Expectations = dict[str, str | list[str]]


class _ToolDescription(msgspec.Struct, rename="camel"):
    name: str
    description: str = ""
    input_schema: dict[str, object] = {}


class _ToolList(msgspec.Struct):
    tools: list[_ToolDescription]


def read_mock_directory(directory: str, root: str, suite: Suite) -> list[MockTool]:
    """Return the mocks in `directory`, whose files must be inside `root`. Raises `CaseError`."""
    if directory not in suite.mocks_by_directory:
        suite.mocks_by_directory[directory] = [
            mock
            for name in sorted(glob("*/", root_dir=directory))
            for mock in _iter_server_mocks(os.path.join(directory, name[:-1]), root, suite)
        ]
    return suite.mocks_by_directory[directory]


def _iter_server_mocks(directory: str, root: str, suite: Suite) -> Iterator[MockTool]:
    descriptions = _read_tool_list(os.path.join(directory, "_tools.json"), root)
    for name in sorted(glob("*.md", root_dir=directory)):
        path = os.path.join(directory, name)
        fields, body = parse_markdown(read_text(path, root), path)
        mock = MockTool(os.path.basename(directory), name[:-3])
        if (
            name == "_server.md"
            or fields.get_value("type", Literal["fixed", "agent"], "") == "agent"
        ):
            message = "A mock of `type: agent` is not supported, so its tools are not offered."
            suite.warnings.append(Problem(path, message))
            yield mock
            continue
        description = descriptions.get(mock.name) or _ToolDescription(mock.name)
        files = list_files(directory, root) if "{{file:" in body else {}
        yield mock._replace(
            description=description.description,
            input_schema=json.dumps({"type": "object"} | description.input_schema),
            template=body,
            is_error=fields.get_value("error", bool, False),
            expectations=_parse_expectations(fields),
            fixtures={name: read_text(path, root) for name, path in files.items() if "/" in name},
        )
        suite.warnings += fields.iter_unsupported_fields()


def _read_tool_list(path: str, root: str) -> dict[str, _ToolDescription]:
    if not os.path.lexists(path):
        return {}
    try:
        tools = msgspec.json.decode(read_text(path, root), type=_ToolList).tools
    except (msgspec.DecodeError, RecursionError) as error:
        raise CaseError(path, 1, f"The file is not a `tools/list` result ({error}).") from None
    return {tool.name: tool for tool in tools}


def _parse_expectations(fields: Fields) -> _Expectations:
    expectations: _Expectations = fields.get_value("expect", _Expectations, {})
    for expected in expectations.values():
        if isinstance(expected, str) and (match := EXPECTED_PATTERN.fullmatch(expected)):
            fields.check_pattern("expect", match[1], match[2])
    return expectations


def add_mocks(case: Case, shared_mocks: list[MockTool], own_mocks: list[MockTool]) -> Case:
    """Return `case` with its mocks, or skipped if it needs an MCP tool that has no usable mock."""
    mocks = {mock[:2]: mock for mock in (*shared_mocks, *own_mocks)}.values()
    usable_mocks = tuple(mock for mock in mocks if mock.template is not None)
    suffixes = tuple(f"_{mock.server}__{mock.name}" for mock in usable_mocks)
    graded_tools = [name for grader in case.graders for name in _list_required_mcp_tools(grader)]
    missing_tools = [
        *(mock.name for mock in own_mocks if mock.template is None),
        *(name for name in graded_tools if not name.endswith(suffixes)),
    ]
    reads_calls = any(map(reads_mock_calls, case.graders))
    if reads_calls:
        missing_tools += (mock.name for mock in mocks if mock.template is None)
    return case._replace(
        options=case.options._replace(mocks=usable_mocks),
        skip_reason=f"It needs the MCP tool `{missing_tools[0][:100]}`, which has no fixed mock."
        if missing_tools
        else "",
        requires_builtin_agent=any((case.options.history, own_mocks, graded_tools, reads_calls)),
    )


def _list_required_mcp_tools(grader: Grader) -> list[str]:
    match grader.check:
        case ToolCountCheck(calls, min_count) if min_count:
            names = [calls.tool]
        case ToolOrderCheck(before, after):
            names = [before.tool, after.tool]
        case _:
            names = []
    return [name for name in names if name.startswith("mcp__")]


def reads_mock_calls(grader: Grader) -> bool:
    check = grader.check
    return isinstance(check, RegexCheck | JudgeCheck) and check.target.source == "mock_calls"

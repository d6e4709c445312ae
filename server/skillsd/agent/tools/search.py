"""The `Glob` and `Grep` tools.

Both match in linear time, and return only files that are readable without approval.
"""

import asyncio
import errno
import os
import time
from codecs import BOM_UTF8, BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Callable, Iterable, Iterator
from fnmatch import fnmatchcase
from itertools import islice
from typing import Any

import bracex
import re2

from skillsd.agent.tools.base import (
    PreparedToolCall,
    create_tool,
    format_display_path,
    resolve_tool_path,
)
from skillsd.agent.tools.files import MAX_FILE_BYTES
from skillsd.errors import ErrorCode, SkillsdError
from skillsd.permissions.approval import Decision
from skillsd.permissions.gate import Gate
from skillsd.permissions.readable_files import ENTRY_LIMIT, ReadableFileWalk
from skillsd.runtime.tool_definitions import Parameter, ToolDefinition
from skillsd.system.files import read_bytes
from skillsd.system.paths import make_relative_posix_path
from skillsd.system.windows_paths import join_untrusted_path

_DEFAULT_RESULT_LIMIT = 200
_MAX_RESULT_LIMIT = 1000
_MAX_SKIPPED_FILE_NOTES = 10
_SEARCH_TIMEOUT_SECONDS = 30
_MAX_LINE_BYTES = 500
_OUTPUT_MODES = ("files_with_matches", "content", "count")

_PATH_PARAMETER = Parameter(
    "path", "The path to search; the working directory by default.", required=False
)
GLOB_TOOL = ToolDefinition(
    "Glob",
    "List the files whose paths match a pattern. Files that git ignores are omitted.",
    (
        Parameter("pattern", "Such as `src/**/*.{ts,tsx}`. With no `/`, at any depth."),
        _PATH_PARAMETER,
    ),
    read_only=True,
)
GREP_TOOL = ToolDefinition(
    "Grep",
    "Search the lines of files. Files that git ignores are omitted.",
    (
        Parameter("pattern", "A regular expression, in RE2 syntax."),
        _PATH_PARAMETER,
        Parameter("glob", "Only files that match, such as `*.py`.", required=False),
        Parameter(
            "output_mode", f"{', '.join(_OUTPUT_MODES)}; the first by default.", required=False
        ),
        Parameter("-i", "Ignore letter case.", bool, required=False),
        Parameter("-n", "Show line numbers; true by default.", bool, required=False),
        Parameter("-C", "Lines to show around each match.", int, required=False),
        Parameter(
            "head_limit",
            f"The maximum result count; {_DEFAULT_RESULT_LIMIT} by default.",
            int,
            required=False,
        ),
    ),
    read_only=True,
)


def _prepare_glob_call(gate: Gate, pattern: str, path: str = ".") -> PreparedToolCall:
    if os.path.isabs(pattern) or pattern.startswith(("../", "~/")):
        literal_prefix = re2.match(r"[^*?\[{]*/", pattern)[0]
        path = join_untrusted_path(
            resolve_tool_path(gate, path), os.path.expanduser(literal_prefix)
        )
        pattern = "./" + pattern[len(literal_prefix) :]
    return _prepare_search_call(
        gate,
        "Glob",
        pattern,
        path,
        pattern,
        lambda file: [format_display_path(gate, file)],
        _DEFAULT_RESULT_LIMIT,
    )


def _prepare_grep_call(
    gate: Gate, pattern: str, path: str = ".", glob: str = "", **flags: Any
) -> PreparedToolCall:
    mode = flags.get("output_mode", _OUTPUT_MODES[0])
    if mode not in _OUTPUT_MODES:
        message = f"`output_mode` must be one of {', '.join(_OUTPUT_MODES)}; got `{mode[:100]}`."
        raise SkillsdError(ErrorCode.INVALID_ARGUMENT, message)
    options = re2.Options()
    options.log_errors, options.never_nl = False, True
    options.case_sensitive = not flags.get("-i")
    try:
        regex = re2.compile(b"(?m)" + pattern.encode(errors="replace"), options)
    except re2.error as error:
        message = (
            f"`pattern` is not valid RE2 syntax ({os.fsdecode(error.args[0])[:200]}); "
            f"got `{pattern[:100]}`. Escape literal metacharacters with a backslash."
        )
        raise SkillsdError(ErrorCode.INVALID_ARGUMENT, message) from None
    context_line_count = min(max(flags.get("-C", 0), 0), 100)

    def iter_file_results(file: str) -> Iterator[str]:
        data = read_bytes(file, MAX_FILE_BYTES).removeprefix(BOM_UTF8)
        if data.startswith((BOM_UTF16_LE, BOM_UTF16_BE)):
            message = (
                f"The file has a UTF-16 byte order mark (0x{data[:2].hex().upper()} at offset 0); "
                "expected UTF-8"
            )
            raise OSError(errno.EILSEQ, message, file)
        if not data or b"\0" in data:
            return
        if b"\r" in data:  # a one-byte search is many times faster than the replacement
            data = data.replace(b"\r\n", b"\n")
        end = len(data) - 1 if data.endswith(b"\n") else len(data)
        if not regex.search(data, 0, end):
            return
        display_path = format_display_path(gate, file)
        if mode == "files_with_matches":
            yield display_path
            return
        lines = data.removesuffix(b"\n").split(b"\n")
        match_indexes = (index for index, line in enumerate(lines) if regex.search(line))
        if mode == "count":
            yield f"{display_path}:{sum(1 for _ in match_indexes)}"
            return
        next_index = 0
        for match_index in match_indexes:
            for index in range(
                max(match_index - context_line_count, next_index),
                min(match_index + context_line_count + 1, len(lines)),
            ):
                line_prefix = f"{index + 1}:" if flags.get("-n", True) else ""
                line_text = lines[index][:_MAX_LINE_BYTES].decode(errors="replace")
                yield f"{display_path}:{line_prefix}{line_text}"
            next_index = match_index + context_line_count + 1

    limit = min(max(flags.get("head_limit") or _DEFAULT_RESULT_LIMIT, 1), _MAX_RESULT_LIMIT)
    return _prepare_search_call(gate, "Grep", pattern, path, glob, iter_file_results, limit)


def _compile_glob_filter(glob: str) -> Callable[[str], bool]:
    """Return a predicate that matches relative paths against the shell pattern `glob`.

    gitignore syntax is not used, because there `src/*` also matches files in subdirectories.
    """
    try:
        expansions = bracex.expand(glob.removeprefix("!") or "*", limit=1000)
    except bracex.ExpansionLimitException:
        raise SkillsdError(
            ErrorCode.LIMIT_EXCEEDED,
            f"The glob `{glob[:100]}` exceeds the limit of 1,000 brace expansions. Simplify it.",
        ) from None
    patterns = [
        [segment for segment in expansion.split("/") if segment not in ("", ".")]
        if "/" in expansion
        else ["**", expansion]
        for expansion in expansions
    ]
    return lambda path: (
        glob.startswith("!")
        != any(_is_glob_match(pattern, path.split("/")) for pattern in patterns)
    )


def _is_glob_match(pattern_segments: list[str], path_segments: list[str]) -> bool:
    """Return whether `path_segments` match `pattern_segments`, in which `**` spans any number."""
    if (
        pattern_segments
        and not fnmatchcase(path_segments[-1], pattern_segments[-1])
        and path_segments[-1] != pattern_segments[-1]
    ):
        return False
    reachable_indexes = {0}
    for segment in pattern_segments:
        if segment == "**" and reachable_indexes:
            reachable_indexes = set(range(min(reachable_indexes), len(path_segments) + 1))
        else:
            remaining_indexes = (index for index in reachable_indexes if index < len(path_segments))
            reachable_indexes = {
                index + 1
                for index in remaining_indexes
                if path_segments[index] == segment or fnmatchcase(path_segments[index], segment)
            }
    return len(path_segments) in reachable_indexes


def _prepare_search_call(
    gate: Gate,
    tool: str,
    pattern: str,
    path: str,
    glob: str,
    iter_file_results: Callable[[str], Iterable[str]],
    limit: int,
) -> PreparedToolCall:
    """Prepare a call that collects up to `limit` results from files in `path` matching `glob`."""
    search_root, is_included = resolve_tool_path(gate, path or "."), _compile_glob_filter(glob)
    walk, skipped_file_notes = ReadableFileWalk(gate, search_root, tool), list[str]()

    def iter_results() -> Iterator[str]:
        if not os.path.isdir(search_root):
            yield from iter_file_results(search_root)
            return
        for file in walk.iter_candidates(
            lambda file: not glob or is_included(make_relative_posix_path(file, search_root))
        ):
            try:
                results = list(islice(iter_file_results(file), limit + 1))
            except OSError as error:
                if len(skipped_file_notes) < _MAX_SKIPPED_FILE_NOTES and walk.is_permitted_file(
                    file
                ):
                    skipped_file_notes.append(
                        f"[Not searched: {format_display_path(gate, file)}. {error.strerror}.]"
                    )
                continue
            if not results or not walk.is_permitted_file(file):
                continue
            if tool == "Glob" or not gate.is_guarded_credential(file):
                yield from results
            elif len(skipped_file_notes) < _MAX_SKIPPED_FILE_NOTES:
                skipped_file_notes.append(
                    f"[Omitted: {format_display_path(gate, file)} may contain credentials.]"
                )

    def collect_results() -> str:
        if not os.path.exists(search_root):
            raise SkillsdError(
                ErrorCode.NOT_FOUND,
                f"The search path {search_root} does not exist. "
                "Set `path` to an existing file or directory.",
            )
        results = list(islice(iter_results(), limit + 1))
        if len(results) > limit:
            results[limit] = f"[Only the first {limit} results are shown. Narrow the search.]"
        elif walk.truncated:
            limits = f"{ENTRY_LIMIT:,} files or {_SEARCH_TIMEOUT_SECONDS} s"
            results.append(f"[The {tool} search exceeded the limit of {limits}. Narrow `path`.]")
        return "\n".join([*(results or ["Nothing matches."]), *skipped_file_notes])

    async def execute_call() -> str:
        walk.deadline = time.monotonic() + _SEARCH_TIMEOUT_SECONDS
        try:
            return await asyncio.to_thread(collect_results)
        finally:
            walk.deadline = 0

    def check_permission(current_gate: Gate) -> Decision:
        decisions = (
            current_gate.find_restriction([tool], lambda rule: rule.specifier is None),
            current_gate.find_search_restriction(tool, search_root),
            current_gate.read(search_root),
        )
        return max(filter(None, decisions), key=lambda decision: decision.verdict == "deny")

    title = f"{tool} {pattern}" + (
        f" in {format_display_path(gate, search_root)}" if search_root != gate.project.start else ""
    )
    touched_files = (search_root,) if os.path.isfile(search_root) else ()
    return PreparedToolCall(
        title,
        "search",
        "read",
        os.path.realpath(search_root),
        check_permission,
        execute_call,
        touched_files,
    )


SEARCH_TOOLS = [
    create_tool(GLOB_TOOL, _prepare_glob_call),
    create_tool(GREP_TOOL, _prepare_grep_call),
]

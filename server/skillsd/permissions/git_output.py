"""Removes restricted files from git's output.

`git diff`, `log` and `show` require no permission, and print files that no argument names.
"""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import NamedTuple

from skillsd.system.directories import find_git_root
lazy from skillsd.credentials import redact_url_passwords
lazy from skillsd.permissions.git_commands import GitCommand, split_git_command
lazy from skillsd.permissions.shell import programs
lazy from skillsd.permissions.shell.expansion import list_working_directories
lazy from skillsd.permissions.shell.parser import Script

#: Accepts an absolute path, and returns why its content must not be shown, or None.
type ExclusionTest = Callable[[str], str | None]

# These are compiled on first use, since most commands print no patch.
_COLOR_PATTERN = r"\x1b\[[0-9;]*m"
_HEADER_PATTERN = r"(?:.*\0)?(?P<graph>[|*/\\ _.-]*?)diff --(?:git|cc|combined) (?P<names>.*)"
_EXTENDED_HEADER_PATTERN = (
    r"(?:index|old|new|mode|deleted|rename|copy|(?:dis)?similarity|Binary|---|\+\+\+) "
)
_HUNK_HEADER_PATTERN = r"@@+ (?:-\d+(?:,(?P<old>\d{1,9}))? )+\+\d+(?:,(?P<new>\d{1,9}))? @@"
_COMMIT_LINE_PATTERN = r"[|*/\\ _]*(?:commit [0-9a-f]{7}|[0-9a-f]{7,12} )"
_WHITESPACE_ERROR_PATTERN = r"(.+):\d+: (?:trailing|space before|indent with|tab in|new blank).*\.$"
_OBJECT_LINE_PATTERN = r"(?<![^\0])(?:\w )?:*[0-7]{6} [^\t\0]{7,200}[\t\0]([^\0\n]+)"
_MAX_NAME_SPLITS = 16


class OutputFormat(NamedTuple):
    """The JSON-serializable parameters for parsing the output of a script's git commands."""

    #: The directories that a printed path may be relative to.
    base_directories: list[str]
    is_free_form: bool
    has_urls: bool


def list_git_commands(script: Script, start_directory: str) -> list[GitCommand]:
    """Return each git command that `script` may run, once per possible working directory."""
    commands = [
        [word.text for word in words]
        for words in script.list_possible_commands()
        if programs.get_program_name(words[0]) == "git"
    ]
    directories = (
        list_working_directories(script.all_commands, start_directory)[0] if commands else []
    )
    return [
        split_git_command(words, working_directory)
        for words in commands
        for working_directory in directories
    ]


def get_output_format(commands: list[GitCommand], start_directory: str) -> OutputFormat:
    """Return the `OutputFormat` for the combined output of `commands`."""
    directories = dict.fromkeys([start_directory, *(command.directory for command in commands)])
    roots = filter(None, map(find_git_root, directories))
    return OutputFormat(
        list(dict.fromkeys([*roots, *directories])),
        any(command.has_free_form_output for command in commands),
        any(command.prints_remote_urls for command in commands),
    )


def filter_output(
    text: str, script: Script, start_directory: str, find_exclusion: ExclusionTest
) -> str:
    """Return the output `text` of `script` without restricted files or passwords of remotes."""
    commands = list_git_commands(script, start_directory)
    output_format = get_output_format(commands, start_directory)
    if output_format.has_urls:
        text = redact_url_passwords(text)
    if "diff --" in text or any(command.may_print_patch for command in commands):
        return "".join(filter_lines(re.findall(".*\n|.+", text), output_format, find_exclusion))
    return text


def filter_lines(
    lines: Iterable[str], output_format: OutputFormat, find_exclusion: ExclusionTest
) -> Iterator[str]:
    """Yield `lines`, with a notice in place of each restricted file's patch or object id."""

    @cache
    def find_reason(name: str) -> str | None:
        paths = (
            os.path.join(base_directory, _unquote_path(name))
            for base_directory in output_format.base_directories
        )
        return next(filter(None, map(find_exclusion, paths)), None)

    def filter_object(match: re.Match[str]) -> str:
        reason = next(filter(None, map(find_reason, match[1].split("\t"))), None)
        return _format_notice(reason) if reason else match[0]

    header_pattern, object_pattern = re.compile(_HEADER_PATTERN), re.compile(_OBJECT_LINE_PATTERN)
    patch: _RemovedPatch | None = None
    for line in lines:
        uncolored_line = (re.sub(_COLOR_PATTERN, "", line) if "\x1b" in line else line).rstrip(
            "\r\n"
        )
        header = header_pattern.match(uncolored_line) if "diff --" in uncolored_line else None
        if patch and patch.consume_line(uncolored_line, is_header=header is not None):
            continue
        patch = None
        if header:
            if reason := next(
                filter(None, map(find_reason, _list_header_paths(header["names"]))), None
            ):
                patch = _RemovedPatch(len(header["graph"]), output_format.is_free_form)
                line = f"{_format_notice(reason)}\n"
        elif uncolored_line.endswith(".") and (
            error := re.match(_WHITESPACE_ERROR_PATTERN, uncolored_line)
        ):
            if find_reason(error[1]):  # `git diff --check` quotes the offending line next
                patch = _RemovedPatch(0, is_free_form=False, remaining_count=1)
        elif "\t" in line or "\0" in line:
            line = object_pattern.sub(filter_object, line)
        yield line


class _RemovedPatch:
    """Tracks the end of one file's patch, using the line counts in its hunk headers."""

    def __init__(self, graph_width: int, is_free_form: bool, remaining_count: int = 0) -> None:
        self._graph_width, self._is_free_form = graph_width, is_free_form
        #: Old and new lines remaining in this hunk. In a word diff, its minimum line count.
        self._remaining_count = remaining_count
        self._has_hunk = remaining_count > 0
        self._is_combined = False

    def consume_line(self, line: str, is_header: bool) -> bool:
        """Advance the hunk state past `line`, and return whether `line` is part of the patch."""
        text = line[self._graph_width :]
        # A header with no indent is the next file's, even if `head` has truncated this hunk.
        if text.startswith("diff --") or (is_header and self._remaining_count <= 0):
            return False
        if hunk := re.match(_HUNK_HEADER_PATTERN, text):
            old_count, new_count = int(hunk["old"] or 1), int(hunk["new"] or 1)
            self._remaining_count = new_count if self._is_free_form else old_count + new_count
            self._has_hunk, self._is_combined = True, text.startswith("@@@")
            return True
        self._is_free_form |= text == "GIT binary patch"
        if self._is_free_form:
            self._remaining_count -= 1
            return self._remaining_count >= 0 or not re.match(_COMMIT_LINE_PATTERN, line)
        if text.startswith("\\"):
            return True
        if not self._has_hunk:
            return bool(re.match(_EXTENDED_HEADER_PATTERN, text))
        if text[:1] not in "-+ ":
            return False
        if self._is_combined:  # a merge's hunk has one count for each parent
            return True
        is_in_hunk = self._remaining_count > 0
        self._remaining_count -= 1 if text.startswith(("-", "+")) else 2
        return is_in_hunk


def _format_notice(reason: str) -> str:
    return f"[A file is omitted: {reason}.]"


def _list_header_paths(header: str) -> list[str]:
    """Return each path that the patch header `header` may name. A path can contain spaces."""
    middle_offset = len(header) // 2
    space_offsets = [match.start() for match in re.finditer(" ", header)]
    # Unless the file was renamed, both names have the same length.
    if middle_offset in space_offsets and header[:middle_offset].endswith(
        header[middle_offset:].partition("/")[2] or "\0"
    ):
        space_offsets = [middle_offset]
    names = [] if space_offsets == [middle_offset] else [header]
    for index in space_offsets[:_MAX_NAME_SPLITS]:
        pair = header[:index], header[index + 1 :]
        names += (re.sub(r'^("?)[^/]*/', r"\1", name) for name in pair)
        # Prefixes such as `a/` and `b/` differ; `--no-prefix` prints none.
        if not all(re.match(r'"?\w/', name) for name in pair) or pair[0][:3] == pair[1][:3]:
            names += pair
    return names


def _unquote_path(name: str) -> str:
    """Decode `name` if git printed it as a C string because it has special characters."""
    if len(name) < 2 or not name[0] == name[-1] == '"':
        return name.replace("\0", "")
    try:
        data = os.fsencode(name[1:-1]).decode("unicode_escape").encode("latin-1")
    except UnicodeError:
        return name.replace("\0", "")
    return os.fsdecode(data).replace("\0", "")

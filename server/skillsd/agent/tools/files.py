"""The `Read`, `Write` and `Edit` tools."""

import os
import re
from collections.abc import Awaitable, Callable
from hashlib import sha256

from skillsd.agent.tools.base import (
    PreparedToolCall,
    Tool,
    create_tool,
    format_display_path,
    resolve_tool_path,
)
from skillsd.errors import ErrorCode, SkillsdError
from skillsd.llm.events import Diff
from skillsd.permissions.approval import Decision
from skillsd.permissions.gate import Gate
from skillsd.runtime.tool_definitions import Parameter, ToolDefinition
from skillsd.system.files import format_byte_size, read_bytes, write_file_atomically

#: Returns an editor's text for a file's real path, or None if that text is saved.
type UnsavedTextReader = Callable[[str], Awaitable[str | None]]

MAX_FILE_BYTES = 16 << 20
_DEFAULT_LINE_LIMIT = 2000
_MAX_LINE_LENGTH = 2000
_MAX_PAGE_LENGTH = 100_000
_BOM = "\ufeff"
_LINE_ENDING_PATTERN = re.compile(r"\r?\n")
_FAILING_CALL_DECISION = Decision("allow", "the call will fail without changing a file")

_FILE_PATH_PARAMETER = Parameter("file_path", "Absolute, or relative to the working directory.")
READ_TOOL = ToolDefinition(
    "Read",
    "Read a text file, with line numbers.",
    (
        _FILE_PATH_PARAMETER,
        Parameter("offset", "The first line, counted from 1.", int, required=False),
        Parameter(
            "limit",
            f"The maximum line count; {_DEFAULT_LINE_LIMIT} by default.",
            int,
            required=False,
        ),
    ),
    read_only=True,
)
WRITE_TOOL = ToolDefinition(
    "Write",
    "Create a file, or replace the whole of one that you have read.",
    (_FILE_PATH_PARAMETER, Parameter("content", "The file's whole text.")),
)
EDIT_TOOL = ToolDefinition(
    "Edit",
    "Replace exact text in a file.",
    (
        _FILE_PATH_PARAMETER,
        Parameter("old_string", "The text, without line numbers. It must occur exactly once."),
        Parameter("new_string", "The replacement text."),
        Parameter("replace_all", "Replace every occurrence.", bool, required=False),
    ),
)


class FileTools:
    """The file tools of one conversation, and the record of which files the model has read."""

    def __init__(self, read_unsaved_text: UnsavedTextReader | None) -> None:
        self._read_unsaved_text = read_unsaved_text
        #: Each file's digest at its last complete read, so that `Write` overwrites no unread text.
        self._read_digests: dict[str, bytes] = {}
        #: For each partly read file, its digest and the numbers of the lines returned in full.
        self._partial_reads: dict[str, tuple[bytes, set[int]]] = {}
        self.tools: list[Tool] = [
            create_tool(READ_TOOL, self._prepare_read_call),
            create_tool(WRITE_TOOL, self._prepare_write_call),
            create_tool(EDIT_TOOL, self._prepare_edit_call),
        ]

    def clear_read_state(self) -> None:
        self._read_digests.clear()
        self._partial_reads.clear()

    async def _get_unsaved_text(self, path: str) -> str | None:
        return await self._read_unsaved_text(path) if self._read_unsaved_text else None

    def _prepare_read_call(
        self, gate: Gate, file_path: str, offset: int = 1, limit: int = _DEFAULT_LINE_LIMIT
    ) -> PreparedToolCall:
        path = resolve_tool_path(gate, file_path)
        real_path = os.path.realpath(path)

        async def execute_call() -> str:
            if os.path.isdir(real_path):
                raise SkillsdError(
                    ErrorCode.UNREADABLE, f"{path} is a directory. List it with Glob."
                )
            unsaved_text = await self._get_unsaved_text(real_path)
            data = (
                read_bytes(real_path, MAX_FILE_BYTES)
                if unsaved_text is None
                else unsaved_text.encode(errors="replace")
            )
            if (nul_offset := data.find(b"\0")) >= 0:
                raise SkillsdError(
                    ErrorCode.UNREADABLE,
                    f"{path} is binary or UTF-16: byte 0x00 at offset {nul_offset}. "
                    "Read supports only UTF-8. Convert the file to UTF-8.",
                )
            text, digest = data.decode("utf-8-sig", "replace"), sha256(data).digest()
            lines = text.replace("\r\n", "\n").removesuffix("\n").split("\n")
            page, complete_lines = _format_page(lines, max(offset, 1), max(limit, 1))
            previous_digest, previous_lines = self._partial_reads.pop(real_path, (b"", set()))
            if previous_digest == digest:
                complete_lines |= previous_lines
            if len(complete_lines) == len(lines):
                self._read_digests[real_path] = digest
            else:
                self._partial_reads[real_path] = digest, complete_lines
            if unsaved_text is not None:
                page += "\n[The text is from the editor's buffer, with changes that are not saved.]"
            elif text.count("\ufffd") > data.count("\ufffd".encode()):
                page += "\n[The file is not UTF-8. Each \ufffd replaces undecodable bytes.]"
            return page if text else "[The file is empty.]"

        title = f"Read {format_display_path(gate, path)}"
        return PreparedToolCall(
            title,
            "read",
            "read",
            real_path,
            lambda current_gate: current_gate.read(path),
            execute_call,
            (path,),
        )

    def _prepare_write_call(self, gate: Gate, file_path: str, content: str) -> PreparedToolCall:
        def build_new_text(real_path: str, old_text: str | None) -> str:
            if old_text is None:
                return content
            if old_text and self._read_digests.get(real_path) != sha256(old_text.encode()).digest():
                remediation = "Read it completely before replacing it, or use Edit."
                message = f"{real_path} contains text that you have not read. {remediation}"
                raise SkillsdError(ErrorCode.STALE_FILE, message)
            text = _convert_line_endings(old_text, content.removeprefix(_BOM))
            return _BOM + text if old_text.startswith(_BOM) else text

        return self._prepare_file_change(gate, "Write", file_path, build_new_text)

    def _prepare_edit_call(
        self,
        gate: Gate,
        file_path: str,
        old_string: str,
        new_string: str,
        replace_all: bool = False,
    ) -> PreparedToolCall:
        def build_new_text(real_path: str, old_text: str | None) -> str:
            if old_text is None:
                raise SkillsdError(
                    ErrorCode.NOT_FOUND, f"{real_path} does not exist. Create it with Write."
                )
            return _replace_text(
                real_path, old_text, old_string, new_string, replace_all=replace_all
            )

        return self._prepare_file_change(gate, "Edit", file_path, build_new_text)

    def _prepare_file_change(
        self,
        gate: Gate,
        tool: str,
        file_path: str,
        build_new_text: Callable[[str, str | None], str],
    ) -> PreparedToolCall:
        """Prepare a call that replaces a file's text with `build_new_text(real_path, old_text)`.

        `old_text` is None if the file does not exist.
        """
        path = resolve_tool_path(gate, file_path)
        real_path = os.path.realpath(path)
        if file_path.endswith(("/", os.sep)):
            raise SkillsdError(
                ErrorCode.INVALID_ARGUMENT,
                f"`file_path` must name a file; got the directory {file_path}.",
            )
        diff, preview_error = None, None
        if gate.write(path, tool).verdict != "deny":
            try:
                old_text = _read_writable_text(real_path)
                diff = Diff(real_path, old_text, build_new_text(real_path, old_text))
            except (SkillsdError, OSError) as error:
                # The error reveals file content, so defer it if a read would require approval.
                preview_error = error if gate.read(path).verdict == "allow" else None

        async def execute_call() -> str:
            # Check again, because the file may have changed while approval was pending.
            if os.path.realpath(path) != real_path:
                raise SkillsdError(
                    ErrorCode.STALE_FILE,
                    f"{path} resolved to {real_path} at the permission check, but now resolves "
                    f"to a different file. Repeat the {tool} call.",
                )
            if await self._get_unsaved_text(real_path) is not None:
                message = f"{path} has unsaved changes in the editor. Ask the user to save it."
                raise SkillsdError(ErrorCode.STALE_FILE, message)
            if preview_error:
                raise preview_error
            old_text = _read_writable_text(real_path)
            data = build_new_text(real_path, old_text).encode()
            _check_file_size(path, len(data))
            is_fully_read = (
                old_text is None
                or self._read_digests.get(real_path) == sha256(old_text.encode()).digest()
            )
            write_file_atomically(real_path, data)
            if is_fully_read:
                self._read_digests[real_path] = sha256(data).digest()
            return f"{'Created' if old_text is None else 'Changed'} {path}."

        def check_permission(current_gate: Gate) -> Decision:
            return _FAILING_CALL_DECISION if preview_error else current_gate.write(path, tool)

        title = f"{tool} {format_display_path(gate, path)}"
        return PreparedToolCall(
            title, "edit", "write", real_path, check_permission, execute_call, (path,), diff
        )


def _read_writable_text(path: str) -> str | None:
    """Return the text of `path`, or None if it is missing. Raise if read-only or not UTF-8."""
    try:
        data = read_bytes(path, MAX_FILE_BYTES)
    except FileNotFoundError:
        return None
    # An atomic replacement by rename would bypass the file's permission bits.
    if not os.access(path, os.W_OK):
        raise SkillsdError(
            ErrorCode.PERMISSION_DENIED, f"{path} is read-only. Ask the user to make it writable."
        )
    invalid_offset = data.find(b"\0")  # UTF-16 without a BOM can be valid UTF-8
    if invalid_offset < 0:
        try:
            return data.decode()
        except UnicodeDecodeError as error:
            invalid_offset = error.start
    message = (
        f"{path} is not UTF-8 text: byte 0x{data[invalid_offset]:02X} at offset {invalid_offset}. "
        "Writing to the file would corrupt it. Convert the file to UTF-8."
    )
    raise SkillsdError(ErrorCode.UNREADABLE, message)


def _check_file_size(path: str, size: int) -> None:
    if size > MAX_FILE_BYTES:
        limit = format_byte_size(MAX_FILE_BYTES)
        message = (
            f"{path} would be {size:,} bytes, which exceeds the limit of {limit}. "
            "Split the content into several files."
        )
        raise SkillsdError(ErrorCode.LIMIT_EXCEEDED, message)


def _convert_line_endings(reference_text: str, text: str) -> str:
    """Return `text` with CRLF line endings if most lines of `reference_text` have them.

    The model reads and writes only LF.
    """
    return (
        _LINE_ENDING_PATTERN.sub("\r\n", text)
        if 2 * reference_text.count("\r\n") > reference_text.count("\n")
        else text
    )


def _replace_text(
    path: str, old_text: str, target: str, replacement: str, *, replace_all: bool
) -> str:
    """Return `old_text`, the content of `path`, with `target` replaced by `replacement`.

    Raise `no-match` if `target` is absent, or is ambiguous without `replace_all`. LF and CRLF match
    each other, because the model cannot distinguish them.
    """
    normalized_text, target = old_text.replace("\r\n", "\n"), target.replace("\r\n", "\n")
    first_index = normalized_text.find(target) if target else -1
    if first_index < 0:
        message = (
            f"`old_string` does not occur in {path}. Read the file, and copy the text exactly."
        )
        raise SkillsdError(ErrorCode.NO_MATCH, message)
    match_count = normalized_text.count(target)
    if not replace_all and normalized_text.find(target, first_index + 1) >= 0:
        reported_count = max(match_count, 2)  # `str.count` skips overlapping matches
        message = (
            f"`old_string` occurs {reported_count} times in {path}; expected 1. "
            "Add context, or set `replace_all`."
        )
        raise SkillsdError(ErrorCode.NO_MATCH, message)
    _check_file_size(path, len(old_text) + match_count * (len(replacement) - len(target)))
    default_replacement = _convert_line_endings(old_text, replacement)
    pattern = _LINE_ENDING_PATTERN.pattern.join(map(re.escape, target.split("\n")))
    return re.sub(
        pattern,
        lambda match: (
            _convert_line_endings(match[0], replacement) if "\n" in target else default_replacement
        ),
        old_text,
    )


def _format_page(lines: list[str], first_number: int, limit: int) -> tuple[str, set[int]]:
    """Format up to `limit` numbered `lines`, starting at `first_number`.

    Return the page and the numbers of the lines that it contains in full.
    """
    page, complete_lines, remaining_length = [], set(), _MAX_PAGE_LENGTH
    max_line_length = _MAX_PAGE_LENGTH if limit == 1 else _MAX_LINE_LENGTH
    remediation = "" if limit == 1 else " Read it with limit 1."
    marker = f" [The line is truncated to {max_line_length:,} characters.{remediation}]"
    for number, line in enumerate(lines[first_number - 1 : first_number - 1 + limit], first_number):
        if remaining_length < 0:
            break
        if len(line) <= max_line_length:
            complete_lines.add(number)
        page.append(
            f"{number}\t{line[:max_line_length]}{'' if number in complete_lines else marker}"
        )
        remaining_length -= len(page[-1])
    next_number = first_number + len(page)
    if next_number <= len(lines) or not page:
        continuation_hint = f" For more, read from offset {next_number}." if page else ""
        page.append(f"[The file has {len(lines):,} lines.{continuation_hint}]")
    return "\n".join(page), complete_lines

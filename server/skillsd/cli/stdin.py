"""Reads tasks from standard input."""

import io
import json
import sys
from codecs import BOM_UTF8
from collections.abc import Iterator
from typing import BinaryIO

from skillsd.errors import ErrorCode, SkillsdError
from skillsd.system.files import format_byte_size, format_decode_error
from skillsd.system.text import replace_surrogates

_INPUT_LIMIT_BYTES = 4 << 20
_LINE_LIMIT_BYTES = 16 << 20


def read_stdin_text() -> str:
    """Return all of stdin, decoded as UTF-8."""
    try:
        return _read_stdin_bytes().decode().removeprefix("\ufeff")
    except UnicodeDecodeError as error:
        raise SkillsdError(
            ErrorCode.INVALID_ARGUMENT,
            f"stdin is {format_decode_error(error)}. Re-encode the input as UTF-8.",
        ) from None


def read_batch_tasks() -> list[str]:
    """Return every task on stdin, so that an invalid line is reported before any task runs."""
    return list(iter_batch_tasks(io.BytesIO(_read_stdin_bytes())))


def iter_batch_tasks(stream: BinaryIO) -> Iterator[str]:
    """Yield the JSON string on each non-blank line of `stream`, as soon as the line is read."""
    for line_number, line in enumerate(iter(lambda: stream.readline(_LINE_LIMIT_BYTES), b""), 1):
        if len(line) == _LINE_LIMIT_BYTES:
            limit = format_byte_size(_LINE_LIMIT_BYTES)
            message = f"Line {line_number} of stdin exceeds the limit of {limit}. Shorten the task."
            raise SkillsdError(ErrorCode.LIMIT_EXCEEDED, message)
        if not line.removeprefix(BOM_UTF8).strip():
            continue
        try:
            task = json.loads(line)
        except UnicodeDecodeError as error:
            raise SkillsdError(
                ErrorCode.INVALID_ARGUMENT,
                f"Line {line_number} of stdin is {format_decode_error(error, line)}. "
                "Re-encode the input as UTF-8.",
            ) from None
        except ValueError, RecursionError:
            task = None
        if not isinstance(task, str):
            raise SkillsdError(
                ErrorCode.INVALID_ARGUMENT,
                f"Line {line_number} of stdin is not a JSON string. "
                'Write each task in double quotes, such as "fix the build".',
            )
        yield replace_surrogates(task)


def _read_stdin_bytes() -> bytes:
    data = sys.stdin.buffer.read(_INPUT_LIMIT_BYTES + 1)
    if len(data) > _INPUT_LIMIT_BYTES:
        message = (
            f"stdin exceeds the limit of {format_byte_size(_INPUT_LIMIT_BYTES)}. Split the input."
        )
        raise SkillsdError(ErrorCode.LIMIT_EXCEEDED, message)
    return data

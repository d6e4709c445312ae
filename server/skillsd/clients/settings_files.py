"""Reads the files that a client keeps for itself. One that is unreadable counts as empty."""

import json
import os
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from skillsd.system.files import read_bytes
from skillsd.system.json_store import parse_jsonc_object

_SIZE_LIMIT = 64 << 20
_BLOCK_SIZE = 1 << 18


def read_value(path: str, *keys: str) -> Any:
    """Return the value under `keys` in the JSON file `path`, which may have comments, or None."""
    with suppress(OSError, ValueError, LookupError, TypeError, RecursionError):
        data = read_bytes(path, _SIZE_LIMIT)
        if not keys:
            return json.loads(data)
        if keys[-1].encode() in data:
            value: Any = parse_jsonc_object(data)
            for key in keys:
                value = value[key]
            return value
    return None


def read_strings(path: str, *keys: str) -> list[str]:
    """Return the strings of the array under `keys` in the JSON file `path`."""
    values = read_value(path, *keys)
    return [value for value in values if isinstance(value, str)] if isinstance(values, list) else []


def iter_matching_lines(path: str, search_bytes: bytes) -> Iterator[tuple[int, bytes]]:
    """Yield the offset and content of each line of `path` that has `search_bytes`, last first."""
    with suppress(OSError), open(path, "rb") as file:
        end, remainder = os.fstat(file.fileno()).st_size, b""
        limit = max(0, end - _SIZE_LIMIT)
        while end > limit:
            start = file.seek(max(0, end - max(_BLOCK_SIZE, len(remainder))))
            data = file.read(end - start) + remainder
            lines, offset = data.split(b"\n"), start + len(data)
            remainder, end = lines.pop(0) if start else b"", start
            for line in reversed(lines):
                offset -= len(line) + 1
                if search_bytes in line:
                    yield offset + 1, line

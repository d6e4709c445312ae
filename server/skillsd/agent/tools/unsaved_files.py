"""Detects unsaved changes in an editor's buffer for a file."""

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Callable
from contextlib import suppress

from skillsd.agent.tools.files import MAX_FILE_BYTES
from skillsd.format.document import normalize_line_endings
from skillsd.system.files import read_bytes

#: Returns an editor's text for a path, or None if the editor does not provide it.
type BufferReader = Callable[[str], Awaitable[str | None]]

_READ_TIMEOUT_SECONDS = 10


class UnsavedFiles:
    def __init__(self, read_buffer: BufferReader) -> None:
        self._read_buffer = read_buffer
        #: The hash of each text that a file has had on disk, since an editor may reload late.
        self._saved_hashes: defaultdict[str, set[int]] = defaultdict(set)

    async def read_unsaved_text(self, path: str) -> str | None:
        """Return the editor's text for `path`, or None if that is saved or unavailable."""
        with suppress(OSError, ValueError):  # TimeoutError is an OSError
            saved_text = read_bytes(path, MAX_FILE_BYTES).decode()
            self._saved_hashes[path].add(_hash_normalized_text(saved_text))
            async with asyncio.timeout(_READ_TIMEOUT_SECONDS):
                text = await self._read_buffer(path)
            if text is not None and _hash_normalized_text(text) not in self._saved_hashes[path]:
                return text
        return None


def _hash_normalized_text(text: str) -> int:
    """Hash `text` without its BOM, line ending style and final newline, which editors omit."""
    return hash(normalize_line_endings(text).removeprefix("\ufeff").rstrip("\n"))

"""Local copies of installed versions that no source can provide again, for use as merge bases."""

import os
from contextlib import suppress

import msgspec

from skillsd.bundle.files import Bundle, BundleFile, compute_digest
from skillsd.system.files import write_file_atomically

FORMAT_VERSION = 1


class _StoredFiles(msgspec.Struct):
    version: int
    files: dict[str, BundleFile]


class MergeBaseStore:
    """One copy for each skill of an install target. A missing copy only prevents a merge."""

    def __init__(self, directory: str) -> None:
        self._directory = directory

    def write_files(self, name: str, files: Bundle) -> None:
        data = msgspec.json.encode(_StoredFiles(FORMAT_VERSION, dict(files)))
        write_file_atomically(self._get_path(name), data)

    def read_files(self, name: str, digest: str) -> Bundle | None:
        """Return the stored files of the skill `name`, or None unless they have `digest`."""
        with suppress(OSError, msgspec.DecodeError), open(self._get_path(name), "rb") as file:
            files = msgspec.json.decode(file.read(), type=_StoredFiles).files
            if compute_digest(files) == digest:
                return files
        return None

    def delete_files(self, name: str) -> None:
        with suppress(FileNotFoundError):
            os.unlink(self._get_path(name))

    def _get_path(self, name: str) -> str:
        return os.path.join(self._directory, f"{name}.json")

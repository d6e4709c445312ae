"""Caches scored runs, to resume an evaluation and to reuse its baseline."""

import hashlib
import os
from contextlib import suppress

import msgspec

from skillsd.evaluation.results import RunRecord
from skillsd.system import directories
from skillsd.system.files import read_bytes, write_file_atomically
from skillsd.system.log import IgnoreOSError
from skillsd.system.retention import delete_old_files

FORMAT_VERSION = 1
#: A provider can change the model behind a name, so an old baseline is not comparable.
MAX_AGE_SECONDS = 7 * 24 * 3600
_TOTAL_SIZE_LIMIT = 1 << 30
_RECORD_SIZE_LIMIT = 64 << 20


def make_run_key(*inputs: object) -> str:
    """Return the key of the run that `inputs` determine. Their `repr` must be stable."""
    return hashlib.sha256(ascii((FORMAT_VERSION, inputs)).encode()).hexdigest()


class RunStore:
    """One file for each run, private to the user. A missing or corrupt file reads as absent."""

    def __init__(self) -> None:
        self._directory = os.path.join(directories.get_cache_directory(), "evaluation-runs")

    def delete_expired_runs(self) -> None:
        delete_old_files(self._directory, "*", MAX_AGE_SECONDS, _TOTAL_SIZE_LIMIT)

    def load_run(self, key: str) -> RunRecord | None:
        try:
            data = read_bytes(os.path.join(self._directory, key), _RECORD_SIZE_LIMIT)
            record = msgspec.json.decode(data, type=RunRecord)
        except OSError, ValueError, msgspec.DecodeError:
            return None
        record.reused = True
        return record if record.score is not None else None

    def save_run(self, key: str, record: RunRecord) -> None:
        with IgnoreOSError("evaluation.store_failed"):
            os.makedirs(self._directory, mode=0o700, exist_ok=True)
            path = os.path.join(self._directory, key)
            write_file_atomically(path, msgspec.json.encode(record), durable=False)

    def delete_run(self, key: str) -> None:
        with suppress(OSError):
            os.unlink(os.path.join(self._directory, key))

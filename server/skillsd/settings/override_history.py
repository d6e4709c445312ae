"""Records what `disable` replaced in a settings file, so that `enable` can restore it.

Each settings file has one record, `switches/<file name>-<path hash>.json` in the data directory:

    {"version": 1, "path": "…/settings.local.json",
     "previous": {"deploy": "user-invocable-only", "lint": null},
     "undo": {"sha256": "…", "start": 31, "end": 58, "text": "…"}}

`previous` maps each disabled skill to the state that the file gave it before, or to null. While the
file's text has the hash `sha256`, replacing its characters from `start` to `end` with `text` gives
the text from before the first `disable`. `undo` is null once that text is unknown.
"""

import json
import os
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from glob import glob
from hashlib import sha256
from itertools import takewhile
from typing import Literal, TypedDict

import msgspec

from skillsd.errors import ErrorCode, SkillsdError
from skillsd.system import directories
from skillsd.system.files import format_decode_error, read_bytes, write_file_atomically
from skillsd.system.json_store import find_newer_format, write_json
from skillsd.system.locks import lock_file

FORMAT_VERSION = 1
_SIZE_LIMIT = 16 << 20


class _Undo(TypedDict):
    sha256: str
    start: int
    end: int
    text: str


class _Record(TypedDict):
    version: Literal[1]
    path: str
    previous: dict[str, Literal["on", "name-only", "user-invocable-only"] | None]
    undo: _Undo | None


class SwitchFile:
    """A settings file that is locked for editing, with its record."""

    def __init__(
        self, path: str, default_text: str, list_disabled_names: Callable[[str], Collection[str]]
    ) -> None:
        self.path = path
        self.text, self._encoding = read_text(path, default_text)
        self.disabled_names = list_disabled_names(self.text)
        record = _read_record(_get_record_path(path))
        recorded_states = record["previous"] if record else {}
        #: Maps each skill that `disable` set to `off`, and that is still off, to its prior state.
        self.previous_states: dict[str, str | None] = {
            name: state for name, state in recorded_states.items() if name in self.disabled_names
        }
        self._original_text = None if self.previous_states else self.text
        if record and (undo := record["undo"]) and undo["sha256"] == _hash_text(self.text):
            start, end = undo["start"], undo["end"]
            self._original_text = self.text[:start] + undo["text"] + self.text[end:]

    def save_disabled_state(self, name: str, previous_state: str | None, text: str) -> None:
        """Write `text`, in which `name` is off, and record `previous_state`."""
        self.previous_states[name] = previous_state
        # The record is written first, so that a crash cannot lose `previous_state`.
        self._write_record(text)
        self.write_text(text)

    def save_enabled_state(self, name: str, text: str) -> None:
        """Write `text`, in which `name` is not off, or the original text if that is equivalent."""
        if name not in self.previous_states:
            self._original_text = None
        self.previous_states.pop(name, None)
        if not self.previous_states and self._original_text is not None:
            text = self._original_text
        self.write_text(text)
        self._write_record(text)

    def write_text(self, text: str) -> None:
        """Replace the file's text, in the encoding that it was read in."""
        write_file_atomically(self.path, text.encode(self._encoding, "surrogatepass"))
        self.text = text

    def _write_record(self, text: str) -> None:
        record_path = _get_record_path(self.path)
        if not self.previous_states:
            with suppress(FileNotFoundError):
                os.unlink(record_path)
            return
        undo = (
            None if self._original_text is None else _compute_undo_edit(text, self._original_text)
        )
        record = {
            "version": FORMAT_VERSION,
            "path": self.path,
            "previous": self.previous_states,
            "undo": undo,
        }
        os.makedirs(os.path.dirname(record_path), mode=0o700, exist_ok=True)
        write_json(record_path, record)


@contextmanager
def open_switch_file(
    path: str, default_text: str, list_disabled_names: Callable[[str], Collection[str]]
) -> Iterator[SwitchFile]:
    """Lock and read `path`. A `ValueError` from parsing or editing becomes `invalid-settings`.

    A missing file reads as `default_text`. `list_disabled_names` returns the names that a text
    disables.
    """
    with lock_file(path):
        try:
            yield SwitchFile(path, default_text, list_disabled_names)
        except (ValueError, RecursionError) as error:
            cause = (
                f"the file is {format_decode_error(error)}"
                if isinstance(error, UnicodeDecodeError)
                else error
            )
            message = f"{path} cannot be edited: {cause}. Nothing was changed."
            raise SkillsdError(ErrorCode.INVALID_SETTINGS, message) from None


def read_text(path: str, default_text: str = "") -> tuple[str, str]:
    """Return the text of `path`, with any byte order mark, and the codec that reproduces it."""
    try:
        data = read_bytes(path, _SIZE_LIMIT)
    except FileNotFoundError, NotADirectoryError:
        return default_text, "utf-8"
    # The encodings that `json.loads` accepts, and therefore `Settings`.
    encoding = json.detect_encoding(data).removesuffix("-sig")
    if encoding in ("utf-16", "utf-32"):
        encoding += "-le" if data[0] == 0xFF else "-be"
    return data.decode(encoding, "surrogatepass"), encoding


def get_previous_state(path: str, name: str) -> str | None:
    """Return the state that `path` specified for `name` before `disable`, if one was recorded."""
    record = _read_record(_get_record_path(path))
    return record["previous"].get(name) if record else None


def list_switched_files() -> list[str]:
    """Return the settings files that have a record."""
    directory = _get_record_directory()
    names = sorted(glob("*.json", root_dir=directory, include_hidden=True))
    records = (_read_record(os.path.join(directory, name)) for name in names)
    return [record["path"] for record in records if record]


def _get_record_directory() -> str:
    return os.path.join(directories.get_data_directory(), "switches")


def _get_record_path(path: str) -> str:
    return os.path.join(
        _get_record_directory(), f"{directories.make_path_key(os.path.realpath(path))}.json"
    )


def _read_record(record_path: str) -> _Record | None:
    try:
        stored = msgspec.convert(json.loads(read_bytes(record_path, _SIZE_LIMIT)), dict)
        if problem := find_newer_format(record_path, stored, FORMAT_VERSION):
            raise SkillsdError(ErrorCode.INVALID_SETTINGS, str(problem))
        return msgspec.convert(stored, _Record)
    except FileNotFoundError:
        return None
    except ValueError as error:
        message = (
            f"{record_path} is corrupt ({error}). "
            "Delete the file to discard the states that it records."
        )
        raise SkillsdError(ErrorCode.INVALID_SETTINGS, message) from None


def _hash_text(text: str) -> str:
    return sha256(text.encode(errors="surrogatepass")).hexdigest()


def _compute_undo_edit(text: str, original_text: str) -> _Undo:
    """Return the smallest replacement that turns `text` into `original_text`."""
    start = _count_common_prefix(text, original_text)
    suffix_length = _count_common_prefix(text[start:][::-1], original_text[start:][::-1])
    replacement = original_text[start : len(original_text) - suffix_length]
    return _Undo(
        sha256=_hash_text(text), start=start, end=len(text) - suffix_length, text=replacement
    )


def _count_common_prefix(first: str, second: str) -> int:
    return sum(takewhile(bool, map(str.__eq__, first, second, strict=False)))

"""What one conversation of a client has been given. It lasts between the hook's processes."""

import json
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from typing import Any
from zlib import crc32

from skillsd.settings.permission_rules import PermissionRule
from skillsd.system import directories
from skillsd.system.effects import defer_effect, is_deferring_effects
from skillsd.system.files import read_bytes, write_file_atomically
from skillsd.system.locks import acquire_lock

FORMAT_VERSION = 1
_SIZE_LIMIT = 16 << 20
_RETENTION_SECONDS = 30 * 24 * 3600
# An event without an identifier of its own may be repeated by the user after this time.
_DUPLICATE_WINDOW_SECONDS = 5
_RETAINED_EVENT_COUNT = 50


class ConversationState:
    """The stored state of a conversation. Its attributes are JSON values."""

    def __init__(self, values: dict[str, Any]) -> None:
        self.version = FORMAT_VERSION
        #: The time of the conversation's first event, or 0.
        self.start_time = 0.0
        #: The skills that skillsd has described, and those that it has suggested.
        self.listed_names: list[str] = []
        self.suggested_names: list[str] = []
        #: Whether the listing omitted skills. Later skills are then only suggested.
        self.is_listing_partial = False
        #: The touched files that have activated a skill, and those skills.
        self.files: list[str] = []
        self.activated_names: list[str] = []
        #: Each loaded skill's text for use after a compaction, oldest first.
        self.loaded_texts: dict[str, str] = {}
        #: The checksum of each skill's text that is in the model's context.
        self.checksums: dict[str, int] = {}
        #: The real paths of the loaded skills, whose files the model may read.
        self.loaded_paths: list[str] = []
        #: The directory or file names of hidden skills that the model may read to edit them.
        self.editable_names: list[str] = []
        #: The names among them, or of other skills, that the user has asked to change.
        self.edited_names: list[str] = []
        #: Whether the user's latest prompt asks to review or change the skills in general.
        self.is_editing_all = False
        #: In a project's state, the checksums of commands that a model has scheduled or sent.
        self.message_checksums: list[int] = []
        #: `allowed-tools` and `disallowed-tools`, until the user's next prompt.
        self.grants: list[Any] = []
        self.removals: list[Any] = []
        #: The identifier of the latest prompt that has invoked a skill.
        self.invocation_id = ""
        self.is_plan_turn = False
        self.is_compacted = False
        self.compaction_marker = 0
        #: The time at which each recent event was handled, by checksum.
        self.event_times: dict[str, float] = {}
        if values.get("version") == FORMAT_VERSION:
            vars(self).update(values)

    def is_duplicate(self, event_id: str, content: object) -> bool:
        """Return whether the event with `event_id` and `content` has been handled already."""
        handled_time = self.event_times.get(_make_event_key(event_id, content))
        return handled_time is not None and (
            bool(event_id) or time.time() - handled_time < _DUPLICATE_WINDOW_SECONDS
        )

    def record_event(self, event_id: str, content: object) -> None:
        self.start_time = self.start_time or time.time()
        self.event_times[_make_event_key(event_id, content)] = time.time()
        self.event_times = dict(list(self.event_times.items())[-_RETAINED_EVENT_COUNT:])


def _make_event_key(event_id: str, content: object) -> str:
    return f"{event_id[:100]}:{compute_checksum(repr(content))}"


def compute_checksum(text: str) -> int:
    return crc32(text.encode(errors="replace"))


def to_permission_rules(rows: list[Any]) -> list[PermissionRule]:
    """Return the rules that `rows` store as JSON arrays."""
    return [
        PermissionRule._make([*row[:5], tuple(map(tuple, row[5])), tuple(row[6])]) for row in rows
    ]


def make_state_key(session_id: str, agent_id: str = "") -> str:
    return f"{session_id}\n{agent_id}"


def get_state_directory() -> str:
    return os.path.join(directories.get_data_directory(), "client-sessions")


def get_state_path(key: str) -> str:
    """Return the path of the state for `key`, which may be any text."""
    digest = directories.make_path_key(ascii(key)).rpartition("-")[2]
    return os.path.join(get_state_directory(), f"{digest}.json")


def read_state(key: str) -> ConversationState:
    """Return the state stored for `key`, or a new one if it is missing or damaged."""
    return _parse_state(_read_state_file(get_state_path(key)))


def _read_state_file(path: str) -> bytes:
    with suppress(OSError):
        return read_bytes(path, _SIZE_LIMIT)
    return b""


def _parse_state(data: bytes) -> ConversationState:
    with suppress(ValueError, AttributeError):
        return ConversationState(json.loads(data))
    return ConversationState({})


@contextmanager
def edit_state(key: str) -> Iterator[ConversationState]:
    """Yield the state of `key` under its lock, and store it if the block has changed it."""
    path = get_state_path(key)
    if not os.path.exists(path):
        os.makedirs(get_state_directory(), mode=0o700, exist_ok=True)
        _delete_expired_files()
    lock_path = f"{path}.lock"
    # The resident process takes no lock: its caller stores the result if the file is unchanged.
    with nullcontext() if is_deferring_effects() else acquire_lock(lock_path):
        state = _parse_state(original_data := _read_state_file(path))
        original_text = json.dumps(vars(state))
        yield state
        if (text := json.dumps(vars(state))) != original_text and not defer_effect(
            "replace_state", path, lock_path, original_data, text.encode()
        ):
            write_file_atomically(path, text.encode(), durable=False)


def _delete_expired_files() -> None:
    """Delete the files of conversations that have been idle for the retention time, once a day."""
    stamp_path, now = os.path.join(get_state_directory(), "pruned"), time.time()
    with suppress(OSError):
        if now - os.stat(stamp_path).st_mtime < 24 * 3600:
            return
    write_file_atomically(stamp_path, b"", durable=False)
    with os.scandir(get_state_directory()) as entries:
        for entry in entries:
            with suppress(OSError):
                if now - entry.stat().st_mtime > _RETENTION_SECONDS:
                    os.unlink(entry.path)

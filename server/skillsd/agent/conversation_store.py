"""Stores conversations privately, so that a later process can continue them."""

import json
import os
import re
from contextlib import suppress
from typing import Any
from uuid import uuid4

import msgspec

from skillsd.agent.event_log import LogEntry
from skillsd.agent.prompt_context import PromptState
from skillsd.errors import ErrorCode, SkillsdError
from skillsd.render.result import Rendered
from skillsd.render.substitution import build_invocation_variables
from skillsd.runtime.conversation import Conversation
from skillsd.system import directories
from skillsd.system.files import read_bytes, write_file_atomically
from skillsd.system.json_store import check_format_version
from skillsd.system.retention import delete_old_files

FORMAT_VERSION = 1
RETENTION_SECONDS = 30 * 24 * 3600
TOTAL_SIZE_LIMIT = 1 << 30
_FILE_SIZE_LIMIT = 512 << 20
_ID_PATTERN = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")


class StoredSkill(msgspec.Struct):
    name: str
    real_path: str
    #: The rendered text, so that restoring the skill runs no command.
    text: str


class StoredConversation(msgspec.Struct):
    version: int
    session_id: str
    prompt: PromptState
    #: The history in pydantic-ai's JSON form.
    messages: list[Any]
    log: list[LogEntry]
    touched_files: list[str]
    skills: list[StoredSkill]


class ConversationStore:
    """The stored conversations that started in `start_directory`."""

    def __init__(self, start_directory: str) -> None:
        self._start_directory = start_directory
        self._root = os.path.join(directories.get_data_directory(), "conversations")
        self._directory = os.path.join(self._root, directories.make_path_key(start_directory))
        #: The state of each file when this store last read or wrote it.
        self._file_states: dict[str, tuple[int, int, int] | None] = {}

    def find_latest_id(self) -> str:
        """Return the id of the conversation that changed last, or raise `not-found`."""
        entries = [
            entry for entry in _list_entries(self._directory) if entry.name.endswith(".json")
        ]
        if not entries:
            message = (
                f"No conversation is stored for {self._start_directory}. "
                "Start one with `skillsd run`, without --continue."
            )
            raise SkillsdError(ErrorCode.NOT_FOUND, message)
        return max(entries, key=lambda entry: entry.stat().st_mtime_ns).name.removesuffix(".json")

    def load_conversation(self, session_id: str) -> StoredConversation:
        """Return the conversation `session_id`, or raise if it is absent, damaged or newer."""
        if not _ID_PATTERN.fullmatch(session_id) or not os.path.exists(self._get_path(session_id)):
            message = (
                f"No conversation `{session_id[:80]}` is stored for {self._start_directory}. "
                "Check the id and the directory, or start a new conversation."
            )
            raise SkillsdError(ErrorCode.NOT_FOUND, message)
        path = self._get_path(session_id)
        self._file_states[path] = _read_file_state(path)
        try:
            fields = json.loads(read_bytes(path, _FILE_SIZE_LIMIT))
            check_format_version(path, fields if isinstance(fields, dict) else {}, FORMAT_VERSION)
            return msgspec.convert(fields, StoredConversation)
        except (OSError, ValueError, RecursionError, msgspec.ValidationError) as error:
            message = f"{path} is not a readable conversation: {error}. Start a new conversation."
            raise SkillsdError(ErrorCode.UNREADABLE, message) from None

    def save_conversation(self, stored: StoredConversation) -> str:
        """Write `stored` and return its id, which is new if another process changed the file."""
        path = self._get_path(stored.session_id)
        if _read_file_state(path) not in (None, self._file_states.get(path)):
            stored.session_id = str(uuid4())
            path = self._get_path(stored.session_id)
        if not self._file_states:
            delete_old_files(self._root, "*/*", RETENTION_SECONDS, TOTAL_SIZE_LIMIT)
        for directory in (self._root, self._directory):
            os.makedirs(directory, 0o700, exist_ok=True)
        # The `json` module, because a path or a tool argument may contain a lone surrogate.
        write_file_atomically(path, json.dumps(msgspec.to_builtins(stored)).encode(), durable=False)
        os.chmod(path, 0o600)
        self._file_states[path] = _read_file_state(path)
        return stored.session_id

    def _get_path(self, session_id: str) -> str:
        return os.path.join(self._directory, f"{session_id}.json")


def _read_file_state(path: str) -> tuple[int, int, int] | None:
    with suppress(FileNotFoundError):
        status = os.stat(path)
        return status.st_ino, status.st_size, status.st_mtime_ns
    return None


def _list_entries(directory: str) -> list[os.DirEntry[str]]:
    with suppress(OSError), os.scandir(directory) as entries:
        return list(entries)
    return []


def capture_skills(conversation: Conversation) -> list[StoredSkill]:
    return [
        StoredSkill(name, rendered.skill.real_path, rendered.text_with_attachments)
        for name, rendered in conversation.loaded_skills.items()
    ]


def restore_skills(conversation: Conversation, skills: list[StoredSkill]) -> list[str]:
    """Register the hooks and files of `skills` again, with no grants, and return any notices."""
    snapshot, notices = conversation.get_snapshot(), []
    for stored in skills:
        skill = snapshot.catalog.skills.get(stored.name)
        if (
            skill is None
            or skill.real_path != stored.real_path
            or (snapshot.get_denial(skill, "user") and snapshot.get_denial(skill, "model"))
        ):
            notices.append(f"The skill {stored.name} is no longer available, so its hooks are off.")
            continue
        rendered = Rendered(
            name=stored.name,
            text=stored.text,
            directory=skill.directory,
            context="inline",
            agent=None,
            files=[],
            attachments=[],
            commands=[],
            notes=[],
            grants=[],
            removals=[],
            output_files=[],
            variables=build_invocation_variables(snapshot, skill, conversation.session_id),
            skill=skill,
            document=skill.load_document(),
        )
        conversation.adopt(rendered)
    conversation.after_compaction(listing=False)
    return notices

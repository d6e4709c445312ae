"""The base class of the client adapters, and the lookup of an adapter by name."""

import re
from collections.abc import Iterable, Mapping
from importlib import import_module
from typing import Any

from skillsd.api.client_events import ClientEvent, ClientReply, NativeSupport, ToolCall, Workspace
from skillsd.clients.names import CLIENT_NAMES, HOOK_CLIENT_NAMES
from skillsd.clients.record import Entries
from skillsd.errors import ErrorCode, SkillsdError
from skillsd.spelling import format_suggestion
lazy from skillsd.api.client_events import DEFERRED_LOAD_TEXT, NativeSkills, answer_event
lazy from skillsd.clients.edits import Edit
lazy from skillsd.clients.target import Target

type Payload = Mapping[str, Any]
#: A JSON object to print, several to print one per line, or nothing.
type Output = dict[str, Any] | list[dict[str, Any]] | None

#: Longer than the time limit of a skill's commands.
HOOK_TIMEOUT_SECONDS = 150
#: Matches the name that each client gives to the MCP server's `load_skill`.
LOAD_TOOL_PATTERN = ".*skillsd[_-]+load_skill"


class Adapter:
    """One agent client. A subclass translates its files and events, and holds no skill logic."""

    name = ""
    title = ""
    #: The programs whose presence shows that the client is installed.
    program_names: tuple[str, ...] = ()
    #: What the user must do after `setup`, if anything.
    user_step = ""
    project_step = ""
    #: Whether the client's TUI rejects a command that it does not know.
    needs_commands = False
    #: Whether the client asks skillsd at each start which skills to hide.
    hides_at_start = False
    #: The client's own commands, which a bundled skill must not replace.
    reserved_names: tuple[str, ...] = ()

    def get_directory(self) -> str:
        """Return the directory of the client's user-level configuration."""
        raise NotImplementedError

    def get_support(self, entries: Entries) -> NativeSupport:
        """Return what the client does by itself, given the generated `entries`."""
        raise NotImplementedError

    def is_approved(self) -> bool:
        """Return False if the client needs the user's approval of the hooks and has none."""
        return True

    def list_edits(self, target: Target) -> Iterable[Edit]:
        """Return the edits that connect the client. The first one adds a hook, if it has any."""
        return ()

    def list_entry_edits(self, entries: Entries, previous: Entries) -> Iterable[Edit]:
        """Return the edits that replace the generated entries `previous` with `entries`."""
        return ()

    def list_hidden_entries(self, native: NativeSkills) -> dict[str, str]:
        """Return the path of each skill to hide from the client, by the client's key for it."""
        return {}

    def parse_event(self, payload: Payload, event_name: str) -> ClientEvent | None:
        """Return the event in `payload`, or None if it needs no answer."""
        return None

    def format_reply(self, payload: Payload, event: ClientEvent, reply: ClientReply) -> Output:
        return None

    def get_start_directory(self, payload: Payload) -> str:
        return get_text(payload, "cwd") or "."

    def answer_payload(
        self, payload: Payload, event: ClientEvent, workspace: Workspace, entries: Entries
    ) -> Output:
        """Return the hook's output for `event`, which was parsed from `payload`."""
        reply = answer_event(workspace, self.get_support(entries), event)
        return self.format_reply(payload, event, reply)


def get_adapter(name: str) -> Adapter:
    """Return the adapter of the client `name`. Raise `invalid-argument` if there is none."""
    if name not in (*CLIENT_NAMES, *HOOK_CLIENT_NAMES):
        hint = format_suggestion(name, CLIENT_NAMES) or f" Use one of: {', '.join(CLIENT_NAMES)}."
        raise SkillsdError(ErrorCode.INVALID_ARGUMENT, f"Unknown client `{name[:100]}`.{hint}")
    adapter: Adapter = import_module(f"skillsd.clients.{name.replace('-', '_')}").ADAPTER
    return adapter


def get_text(payload: object, *keys: str) -> str:
    """Return the first string that `payload` has under one of `keys`, or an empty string."""
    values = map(payload.get, keys) if isinstance(payload, Mapping) else ()
    return next((value for value in values if isinstance(value, str)), "")


def parse_common_calls(
    kind: str, tool: str, arguments: object, result: object = None
) -> tuple[ToolCall, ...]:
    """Return the call of `tool`, whose kind is `kind`, with the argument names that clients use.

    `result` is the tool's result, if it has run.
    """
    if re.fullmatch(LOAD_TOOL_PATTERN, tool):
        # A server that `setup` did not configure renders the skill itself.
        if result is not None and DEFERRED_LOAD_TEXT[-30:] not in str(result):
            return ()
        name, skill_arguments = get_text(arguments, "name"), get_text(arguments, "arguments")
        return (ToolCall("load", name, arguments=skill_arguments),)
    match kind:
        case "read" | "write":
            path = get_text(arguments, "file_path", "filePath", "notebook_path", "path")
            return (ToolCall(kind, paths=(path,)),) if path else ()
        case "patch":
            patch = (
                arguments
                if isinstance(arguments, str)
                else get_text(arguments, "command", "patchText", "input")
            )
            paths = re.findall(r"(?m)^\*\*\* (?:\w+ File|Move to): (.+?)\s*$", patch)
            return (ToolCall("write", paths=tuple(paths)),) if paths else ()
        case "shell":
            directory = get_text(arguments, "dir_path", "workdir", "working_directory")
            return (ToolCall(kind, get_text(arguments, "command"), arguments=directory),)
        case "skill":
            name = get_text(arguments, "skill", "name")
            return (ToolCall(kind, name, arguments=get_text(arguments, "args")),)
        case "message":
            return (ToolCall(kind, get_text(arguments, "prompt", "message")),)
    return ()

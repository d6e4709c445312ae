"""Answers one hook event of an agent client."""

import json
import os
import re
from collections.abc import Sequence
from typing import NamedTuple

from skillsd.clients.adapter import Output, Payload, get_adapter, get_text
from skillsd.clients.record import Entries, SetupRecord
from skillsd.errors import ErrorCode, SkillsdError
from skillsd.system.log import log_debug
lazy from skillsd.api.client_events import ToolCall, open_workspace
lazy from skillsd.api.hook import build_suggestion_reply
lazy from skillsd.clients.entries import refresh_all_entries, refresh_entries

_WRITING_COMMAND_PATTERN = r"\b(?:add|clone|cp|install|ln|mv|tee)\b|\s-i\b|(?<!2)>"


class HookOptions(NamedTuple):
    #: Without a client, the hook only suggests skills to Claude Code.
    client: str = ""
    #: The event's name, for a client whose events do not contain it.
    event_name: str = ""
    dirs: Sequence[str] = ()
    plugin_dirs: Sequence[str] = ()
    files: Sequence[str] = ()


def answer_hook(data: bytes, options: HookOptions) -> Output:
    """Return the output for the JSON event `data`, or None to print nothing."""
    if os.environ.get("SKILLSD_AGENT"):  # skillsd's own agent has done all of this already
        return None
    payload, adapter = _parse_payload(data), get_adapter(options.client or "claude-code")
    if not options.client:
        has_options = options.dirs or options.plugin_dirs or options.files
        is_in_claude_code = os.environ.get("CLAUDE_CODE_ENTRYPOINT")
        if is_in_claude_code and not has_options and SetupRecord(adapter.name).exists:
            return None  # the hook that `setup` has added makes the same suggestions
        support = adapter.get_support(Entries({}, {}))
        return build_suggestion_reply(
            payload, support, options.dirs, options.plugin_dirs, options.files
        )
    event_name = options.event_name or get_text(payload, "hook_event_name")
    payload = {**payload, "hook_event_name": event_name}
    if (event := adapter.parse_event(payload, event_name)) is None:
        return None
    workspace = open_workspace(
        adapter.get_start_directory(payload), options.dirs, options.plugin_dirs
    )
    record = SetupRecord(adapter.name)
    with workspace.reuse_scans():
        try:
            if event.kind in ("session_start", "prompt") and not event.agent_id:
                refresh_entries(adapter, workspace.get_snapshot(), record)
            elif event.kind == "after_tool" and any(map(_may_write_skill, event.calls)):
                # The conversation may end before its next prompt.
                refresh_all_entries(workspace.get_snapshot)
        except (SkillsdError, OSError) as error:  # the event itself can still be answered
            log_debug("client.refresh_failed", error=type(error).__name__)
        # The client has read its config before the refresh, so the earlier entries apply.
        return adapter.answer_payload(payload, event, workspace, record.entries)


def _may_write_skill(call: ToolCall) -> bool:
    if call.kind == "shell":
        return "skill" in call.text and re.search(_WRITING_COMMAND_PATTERN, call.text) is not None
    return call.kind == "write" and any(path.endswith("SKILL.md") for path in call.paths)


def _parse_payload(data: bytes) -> Payload:
    try:
        payload = json.loads(data.decode("utf-8-sig", "replace"))
    except ValueError, RecursionError:
        payload = None
    if not isinstance(payload, dict):
        actual = "null or invalid JSON" if payload is None else type(payload).__name__
        message = f"The hook's stdin must be an event, as a JSON object; got {actual}."
        raise SkillsdError(ErrorCode.INVALID_ARGUMENT, message)
    return payload

"""Answers Claude Code's `UserPromptSubmit` event with suggestions alone, and keeps no state."""

from collections.abc import Mapping, Sequence

from skillsd.catalog.workspace import open_workspace
from skillsd.errors import ErrorCode, SkillsdError
from skillsd.integration.events import NativeSupport
from skillsd.integration.listing import format_suggestions, list_matching_skills
from skillsd.integration.native import NativeSkills
from skillsd.integration.prompts import is_command, is_notification

_EVENT_NAME = "UserPromptSubmit"


def build_suggestion_reply(
    event: Mapping[str, object],
    support: NativeSupport,
    dirs: Sequence[str],
    plugin_dirs: Sequence[str],
    files: Sequence[str],
) -> dict[str, object] | None:
    """Return the reply that names the skills matching the prompt in `event`, or None."""
    prompt = event.get("prompt")
    if event.get("hook_event_name", _EVENT_NAME) != _EVENT_NAME:
        message = (
            f"`hook_event_name` is {event['hook_event_name']!r:.40}. "
            f"Register this hook for {_EVENT_NAME} only, or run `skillsd setup`."
        )
        raise SkillsdError(ErrorCode.INVALID_ARGUMENT, message)
    if not isinstance(prompt, str):
        message = (
            f"The hook's stdin must be a {_EVENT_NAME} event with a string `prompt`; "
            f"got a `prompt` of type {type(prompt).__name__}."
        )
        raise SkillsdError(ErrorCode.INVALID_ARGUMENT, message)
    if is_command(prompt) or is_notification(prompt):
        return None
    snapshot = open_workspace(str(event.get("cwd") or "."), dirs, plugin_dirs).get_snapshot(files)
    native = NativeSkills(snapshot, support)
    if context := format_suggestions(native, list_matching_skills(native, prompt)):
        return {"hookSpecificOutput": {"hookEventName": _EVENT_NAME, "additionalContext": context}}
    return None

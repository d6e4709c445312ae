"""Determines whether Gemini CLI is in plan mode. No hook event has the mode.

Shift+Tab switches it in the TUI, and reaches no event, file or request that a hook can read.
"""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import datetime
from typing import Any

from skillsd.clients.processes import find_ancestor
from skillsd.clients.settings_files import iter_matching_lines, read_value

_PLAN_MODE_NOTICE = "Switched to Plan Mode."
_PLAN_MODE_DENIAL = "You are in Plan Mode"


def may_be_in_plan_mode(
    transcript_path: str, settings_paths: Iterable[str], *, is_prompt: bool
) -> bool:
    """Return whether the session may be in plan mode. `is_prompt` is false for a tool event."""
    arguments, start_time = find_ancestor("gemini")
    is_headless = any(re.match(r"-p$|--prompt(=|$)", argument) for argument in arguments)
    if arguments and not (is_headless or is_prompt):
        return True
    if (is_plan := next(_iter_recorded_modes(transcript_path, start_time), None)) is not None:
        return is_plan
    if match := re.search(r"--approval-mode[= ](\w+)|\s(?:--yolo|-y)\b", " ".join(arguments)):
        return match[1] == "plan"
    modes = (read_value(path, "general", "defaultApprovalMode") for path in settings_paths)
    return "plan" in modes


def _iter_recorded_modes(transcript_path: str, start_time: float) -> Iterator[bool]:
    """Yield True for each record of plan mode and False for each of another mode, last first.

    A resumed session does not restore its mode, so records before `start_time` are skipped.
    """
    for _, line in iter_matching_lines(transcript_path, b'"timestamp"'):
        with suppress(ValueError, LookupError, TypeError, AttributeError):
            record = json.loads(line)
            if datetime.fromisoformat(record["timestamp"]).timestamp() < start_time:
                continue
            if (record["type"], record.get("content")) == ("info", _PLAN_MODE_NOTICE):
                yield True
            modes = map(_infer_plan_mode, reversed(record.get("toolCalls", ())))
            yield from (is_plan for is_plan in modes if is_plan is not None)


def _infer_plan_mode(call: dict[str, Any]) -> bool | None:
    """Return whether plan mode is on after the tool call `call`, or None if it does not show."""
    display_text = str(call.get("resultDisplay"))
    if call["status"] != "success":
        return _PLAN_MODE_DENIAL in display_text or None
    if call["name"] == "exit_plan_mode":  # it also succeeds if the user rejects the plan
        return not display_text.startswith("Plan approved")
    return {"enter_plan_mode": True, "run_shell_command": False}.get(call["name"])

"""Fixtures for the tests of agent clients."""

import json

import pytest

from skillsd.clients.hook import HookOptions, answer_hook


class HookDriver:
    """Sends events in Claude Code's format to the hook of `client`, in this process."""

    def __init__(self, environment):
        self.client, self._environment, self._event_count = "codex", environment, 0

    def send_event(self, event_name, **fields):
        self._event_count += 1
        payload = {
            "hook_event_name": event_name,
            "session_id": "session",
            "turn_id": str(self._event_count),
            "cwd": str(self._environment.repo),
        }
        return answer_hook(json.dumps(payload | fields).encode(), HookOptions(self.client)) or {}

    def get_context(self, event_name, **fields):
        output = self.send_event(event_name, **fields).get("hookSpecificOutput", {})
        return output.get("additionalContext", "")

    def send_prompt(self, prompt, **fields):
        return self.get_context("UserPromptSubmit", prompt=prompt, **fields)

    def complete_command(self, command, **fields):
        arguments = {"command": command}
        return self.get_context("PostToolUse", tool_name="Bash", tool_input=arguments, **fields)

    def get_denial(self, command, **fields):
        arguments = {"command": command}
        output = self.send_event("PreToolUse", tool_name="Bash", tool_input=arguments, **fields)
        return output.get("hookSpecificOutput", {}).get("permissionDecisionReason", "")

    def is_approved(self, command, **fields):
        arguments = {"command": command}
        output = self.send_event(
            "PermissionRequest", tool_name="Bash", tool_input=arguments, **fields
        )
        return output.get("hookSpecificOutput", {}).get("decision") == {"behavior": "allow"}


@pytest.fixture
def hook(environment):
    """Return a `HookDriver` for a trusted project."""
    environment.trust_project()
    return HookDriver(environment)

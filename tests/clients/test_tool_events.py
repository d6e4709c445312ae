"""Tests that each adapter passes on arguments, edits and failures as its client reports them."""

import pytest

from tests.clients.test_native_skills import send_event, send_prompt
from tests.support.clients import CLIENTS, write_named_skill

PATCH = "*** Begin Patch\r\n*** Add File: pkg/new file.ts\r\n+x\r\n*** End Patch"
PATH = "pkg/new file.ts"
#: The name and fields of each client's event after its model has created `PATH`.
EDIT_EVENTS = {
    "claude-code": ("PostToolUse", {"tool_name": "Write", "tool_input": {"file_path": PATH}}),
    "codex": ("PostToolUse", {"tool_name": "apply_patch", "tool_input": {"command": PATCH}}),
    "gemini": ("AfterTool", {"tool_name": "write_file", "tool_input": {"file_path": PATH}}),
    "copilot": ("postToolUse", {"toolName": "create", "toolArgs": {"path": PATH}}),
    "opencode": ("after_tool", {"tool": "write", "arguments": {"filePath": PATH}}),
}
FAILURES = {
    "gemini": {"tool_response": {"error": {"message": "cancelled"}}},
    "copilot": {"toolResult": {"resultType": "denied"}},
}


@pytest.fixture(autouse=True)
def write_activated_skills(environment):
    environment.trust_project()
    write_named_skill(environment, "typed", "TYPED-BODY", 'paths: "*.ts"', under=".cursor/skills")
    write_named_skill(environment, "nested", "NESTED-BODY", under="pkg/.agents/skills")
    environment.write_file(PATH)


@pytest.mark.parametrize("client", CLIENTS)
def test_new_file_activates_paths_and_nested_skills(environment, client):
    event_name, fields = EDIT_EVENTS[client]
    output = send_event(environment.repo, client, event_name, **fields)
    assert ("TYPED-BODY" in output, "NESTED-BODY" in output) == (True, True)


@pytest.mark.parametrize("client", FAILURES)
def test_failed_call_activates_nothing(environment, client):
    event_name, fields = EDIT_EVENTS[client]
    assert send_event(environment.repo, client, event_name, **fields, **FAILURES[client]) == "null"


@pytest.mark.parametrize("client", CLIENTS)
def test_arguments_stay_text(environment, client):
    write_named_skill(environment, "say", "[$ARGUMENTS]", under=".cursor/skills")
    environment.write_file("notes.txt", "NOTES-TEXT")
    output = send_prompt(environment.repo, client, "/say it's $1 $HOME !`echo X`\n@notes.txt")
    assert "[it's $1 $HOME !`echo X`\\n@notes.txt]" in output

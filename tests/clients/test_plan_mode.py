"""Tests of the plan modes that no single event reports."""

import json

import pytest

from skillsd.clients import gemini_mode
from skillsd.clients.processes import Ancestor
from tests.clients.test_native_skills import send_event
from tests.support.clients import count_runs, write_counted_skill


def make_call_record(name, display_text="", status="success"):
    call = {"name": name, "status": status, "resultDisplay": display_text}
    return {"type": "gemini", "content": "", "toolCalls": [call]}


PLAN_COMMAND = {"type": "info", "content": "Switched to Plan Mode."}
SHELL_CALL = make_call_record("run_shell_command")


def write_transcript(environment, records):
    lines = (json.dumps({"timestamp": "2027-01-01T00:00:00.000Z"} | record) for record in records)
    return str(environment.write_file("~/.gemini/tmp/repo/chats/a.jsonl", "\n".join(lines)))


@pytest.mark.parametrize(
    ("records", "expected_run_count"),
    [
        ([], 1),
        ([SHELL_CALL, PLAN_COMMAND], 0),
        ([make_call_record("enter_plan_mode"), make_call_record("read_file")], 0),
        ([make_call_record("write_file", "You are in Plan Mode and cannot", "error")], 0),
        ([PLAN_COMMAND, make_call_record("exit_plan_mode", "Feedback: shorter")], 0),
        ([PLAN_COMMAND, make_call_record("exit_plan_mode", "Plan approved: a.md")], 1),
        ([PLAN_COMMAND, SHELL_CALL], 1),
    ],
)
def test_gemini_transcript_determines_the_mode(environment, hook, records, expected_run_count):
    hook.client = "gemini"
    write_counted_skill(environment, "deploy", "Deploy", under=".claude/skills")
    path = write_transcript(environment, records)
    assert "Deploy" in hook.get_context("BeforeAgent", prompt="/deploy", transcript_path=path)
    assert count_runs(environment, "deploy") == expected_run_count


def test_gemini_session_resumed_in_plan_mode_ignores_earlier_records(environment, monkeypatch):
    ancestor = Ancestor(["gemini", "--resume", "--approval-mode=plan"], 2e9)
    monkeypatch.setattr(gemini_mode, "find_ancestor", lambda _: ancestor)
    path = write_transcript(environment, [SHELL_CALL])
    assert gemini_mode.may_be_in_plan_mode(path, [], is_prompt=True)


def test_gemini_plan_command_does_not_invoke_a_skill_named_plan(environment, hook):
    hook.client = "gemini"
    write_counted_skill(environment, "plan", "PLAN-BODY", under=".claude/skills")
    entries = [{"sessionId": "session", "message": "/plan a release"}]
    environment.write_file("~/.gemini/tmp/repo/logs.json", json.dumps(entries))
    path = write_transcript(environment, [PLAN_COMMAND])
    context = hook.get_context("BeforeAgent", prompt="a release", transcript_path=path)
    assert "PLAN-BODY" not in context


def test_copilot_subagent_inherits_the_plan_mode_of_its_parent(environment, hook):
    path = write_counted_skill(environment, "deploy", "Deploy", under=".cursor/skills")
    fields = {"sessionId": "parent", "prompt": "[[PLAN]] hello"}
    send_event(environment.repo, "copilot", "userPromptTransformed", **fields)
    fields = {"agentId": "child", "parentAgentId": "parent", "toolArgs": {"path": str(path)}}
    output = send_event(environment.repo, "copilot", "postToolUse", toolName="view", **fields)
    assert "plan or read-only mode" in output
    assert count_runs(environment, "deploy") == 0

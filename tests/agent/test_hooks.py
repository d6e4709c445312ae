"""Tests that the agent runs the hooks declared in the frontmatter of skills and agent files."""

import json

import pytest

from tests.support.agent_helpers import (
    FakeApprover,
    build_json_command,
    create_agent_session,
    run_task,
)
from tests.support.model_server import make_tool_call

TOUCH_CALL = make_tool_call("Bash", command="touch marker")
PWD_CALL = make_tool_call("Bash", command="pwd")


def write_hook_skill(
    environment, event, command, matcher="", frontmatter="", name="guard", **handler_fields
):
    """Write a skill whose hook runs `command` on `event`, and return the path of its SKILL.md."""
    handler = {"type": "command", "command": command, **handler_fields}
    hooks = json.dumps({event: [{"matcher": matcher, "hooks": [handler]}]})
    return environment.write_skill(name, frontmatter=f"hooks: {hooks}\n{frontmatter}")


async def test_hook_exit_2_blocks_matching_call_in_later_turn(environment, model):
    environment.write_settings(permissions={"allow": ["Bash"]})
    write_hook_skill(environment, "PreToolUse", "echo Not today >&2; exit 2", "Bash|Edit")
    model.enqueue_responses("Ready.", TOUCH_CALL, make_tool_call("Glob", pattern="*"))
    approver = FakeApprover()
    async with create_agent_session(environment, approver) as agent_session:
        await agent_session.send_message("/guard")
        await agent_session.send_message("Go on")
    assert [result.failed for result in approver.tool_results] == [True, False]
    assert "Not today" in model.tool_results[0] and approver.questions == []
    assert not (environment.repo / "marker").exists()


@pytest.mark.parametrize("template", ["{}/log.sh", '"{}/log.sh"', "'{}'/log.sh"])
async def test_hook_receives_event_and_skill_directory_but_no_api_key(environment, model, template):
    """Verify that a hook receives the event and its skill directory."""
    command = template.format("${CLAUDE_SKILL_DIR}")
    skill_path = write_hook_skill(environment, "PostToolUse", command, "^Re.d$", name="my guard")
    script = "#!/bin/sh\ncat > event; env > env"
    environment.write_file(skill_path.with_name("log.sh"), script).chmod(0o755)
    file_path = environment.write_file("a.txt", "alpha")
    model.enqueue_responses(make_tool_call("Read", file_path="a.txt"))
    host = environment.create_host()
    await host.run("/my guard")
    event = json.loads((environment.repo / "event").read_text())
    assert event.pop("tool_use_id")
    assert event == {
        "session_id": host.session_id,
        "transcript_path": "",
        "cwd": str(environment.repo),
        "permission_mode": "default",
        "hook_event_name": "PostToolUse",
        "tool_name": "Read",
        "tool_input": {"file_path": str(file_path)},
        "tool_response": {
            "type": "text",
            "file": {"filePath": str(file_path), "content": "1\talpha"},
        },
    }
    variables = (environment.repo / "env").read_text()
    assert model.environment["OPENAI_API_KEY"] not in variables
    assert model.environment["ANTHROPIC_API_KEY"] not in variables


@pytest.mark.parametrize(
    ("decision", "rules", "question_count", "should_run"),
    [
        ("allow", {}, 0, True),
        ("allow", {"ask": ["Bash(touch *)"]}, 1, False),
        ("allow", {"deny": ["Bash(touch *)"]}, 0, False),
        ("ask", {"allow": ["Bash"]}, 1, False),
        ("deny", {"allow": ["Bash"]}, 0, False),
    ],
)
async def test_hook_decision_and_rule_combine_to_strictest(
    environment, model, decision, rules, question_count, should_run
):
    environment.write_settings(permissions=rules)
    command = build_json_command(hookSpecificOutput={"permissionDecision": decision})
    write_hook_skill(environment, "PreToolUse", command)
    model.enqueue_responses(TOUCH_CALL)
    approver = FakeApprover()
    await run_task(environment, "/guard", approver)
    assert len(approver.questions) == question_count
    assert (environment.repo / "marker").exists() == should_run


async def test_hook_updated_input_is_permission_checked(environment, model):
    output = {"updatedInput": {"command": "touch other"}, "additionalContext": "Extra context."}
    write_hook_skill(environment, "PreToolUse", build_json_command(hookSpecificOutput=output))
    model.enqueue_responses(PWD_CALL)
    approver = FakeApprover("once")
    await run_task(environment, "/guard", approver)
    assert approver.subjects == ["touch other"]
    assert model.tool_results[0].endswith("Extra context.")


async def test_hook_with_if_and_once_runs_for_first_matching_call(environment, model):
    write_hook_skill(environment, "PostToolUse", "cat >> log", once=True, **{"if": "Bash(wc *)"})
    commands = ("pwd", "pwd && wc -l /dev/null", "wc -c /dev/null")
    model.enqueue_responses([make_tool_call("Bash", command=command) for command in commands])
    await run_task(environment, "/guard", FakeApprover("once", "once"))
    event = json.loads((environment.repo / "log").read_text())
    assert event["tool_input"] == {"command": commands[1]}


async def test_stop_hook_that_blocks_resumes_turn_with_grants(environment, model):
    command = "grep -q '\"stop_hook_active\": true' || { echo Create it >&2; exit 2; }"
    write_hook_skill(environment, "Stop", command, frontmatter="allowed-tools: Bash(touch *)")
    model.enqueue_responses("Too soon.", TOUCH_CALL, "Created.")
    assert (await run_task(environment, "/guard")).text == "Created."
    assert model.requests[1].user_texts[-1].endswith("Create it")
    assert (environment.repo / "marker").exists()


async def test_stop_hook_that_always_blocks_is_ignored_after_limit(environment, model):
    write_hook_skill(environment, "Stop", build_json_command(decision="block", reason="REASON"))
    approver = FakeApprover()
    assert (await run_task(environment, "/guard", approver)).text == "Done."
    assert len(model.requests) == 9
    *retry_notices, limit_notice = approver.notices.splitlines()
    assert "REASON" in limit_notice and limit_notice not in retry_notices


async def test_hook_continue_false_ends_turn(environment, model):
    command = build_json_command(**{"continue": False, "stopReason": "Enough"})
    write_hook_skill(environment, "PostToolUse", command)
    model.enqueue_responses([PWD_CALL, TOUCH_CALL])
    result = await run_task(environment, "/guard", FakeApprover("once"))
    assert "/guard" in result.text and "Enough" in result.text
    assert len(model.requests) == 1
    assert not (environment.repo / "marker").exists()


@pytest.mark.parametrize(
    ("command", "handler_fields", "expected_outcome"),
    [
        ("exit 1", {}, "allow"),
        ("sleep 60", {"timeout": 0.1}, "ask"),
        ("exit 1", {"onFailure": "block"}, "deny"),
    ],
)
async def test_hook_failure_is_reported(
    environment, model, command, handler_fields, expected_outcome
):
    write_hook_skill(environment, "PreToolUse", command, **handler_fields)
    model.enqueue_responses(PWD_CALL)
    approver = FakeApprover("once")
    await run_task(environment, "/guard", approver)
    assert "PreToolUse" in approver.notices and "/guard" in approver.notices
    assert bool(approver.questions) == (expected_outcome == "ask")
    assert approver.tool_results[0].failed == (expected_outcome == "deny")


@pytest.mark.parametrize(
    ("event", "handler_fields", "settings", "trusted", "fragment"),
    [
        ("Stop", {"type": "prompt"}, {}, True, "prompt"),
        ("SessionStart", {}, {}, True, "in frontmatter"),
        ("Stop", {"matcher": "("}, {}, True, "RE2"),
        ("Stop", {}, {}, False, "trust"),
        ("Stop", {}, {"disableAllHooks": True}, True, "disableAllHooks"),
        ("Stop", {}, {"permissions": {"deny": ["Bash(touch *)"]}}, True, "Bash(touch *)"),
    ],
    ids=["type", "event", "matcher", "untrusted", "disabled", "deny-rule"],
)
async def test_skipped_hook_is_reported_with_cause(
    environment, model, event, handler_fields, settings, trusted, fragment
):
    environment.write_settings(**settings)
    write_hook_skill(environment, event, "touch marker", **handler_fields)
    approver = FakeApprover()
    await run_task(environment, "/guard", approver, trusted=trusted)
    assert event in approver.notices and fragment in approver.notices
    assert not (environment.repo / "marker").exists()


@pytest.mark.parametrize("event", ["Stop", "SubagentStop"])
async def test_agent_file_stop_hook_runs_when_agent_stops(environment, model, event):
    hooks = json.dumps({event: [{"hooks": [{"type": "command", "command": "cat > event"}]}]})
    environment.write_file(".claude/agents/clerk.md", f"---\nhooks: {hooks}\n---\nBe terse.")
    environment.write_skill("a", frontmatter="context: fork\nagent: clerk")
    await run_task(environment, "/a")
    assert json.loads((environment.repo / "event").read_text())["agent_type"] == "clerk"


async def test_hook_is_inherited_by_fork_but_not_by_parent(environment, model):
    write_hook_skill(environment, "PreToolUse", "echo REASON >&2; exit 2", "Bash")
    write_hook_skill(
        environment, "Stop", "echo x >> stops", frontmatter="context: fork", name="inner"
    )
    model.enqueue_responses(make_tool_call("load_skill", name="inner"), PWD_CALL)
    approver = FakeApprover()
    await run_task(environment, "/guard", approver)
    assert approver.tool_results[0].failed and "REASON" in model.requests[2].tool_results[0]
    assert (environment.repo / "stops").read_text() == "x\n"


async def test_hook_that_searches_project_with_hidden_skill_still_runs(environment, model):
    environment.write_skill("hidden", "SECRET", "disable-model-invocation: true")
    write_hook_skill(environment, "PreToolUse", "grep -rq TODO .; echo REASON >&2; exit 2")
    model.enqueue_responses(make_tool_call("Glob", pattern="*"))
    approver = FakeApprover()
    await run_task(environment, "/guard", approver)
    assert approver.questions == []
    assert approver.tool_results[0].failed and "REASON" in model.tool_results[0]

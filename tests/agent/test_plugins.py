"""Tests that the built-in agent runs each component of a plugin, with a scripted model."""

import json
import sys

import pytest

from tests.support.agent_helpers import FakeApprover, build_json_command, expect_error
from tests.support.environment import is_running
from tests.support.example_plugin import (
    build_hook_groups,
    build_server_entry,
    list_server_pids,
    write_plugin,
)
from tests.support.model_server import Fault, make_tool_call

OPTION_VALUES = {"kit@inline": {"options": {"token": "hidden value"}}}
RECORD_EVENT = '{ cat; echo; } >> "$HOME/events"'


async def run_with_plugins(environment, roots, task="Go on", *answers, trusted=True):
    """Run `task` with the plugins at `roots`, and return the approver, which has the events."""
    approver = FakeApprover(*answers)
    host = environment.create_host(trusted=trusted, plugin_dirs=roots)
    await host.run(task, **approver.options)
    return approver


def read_events(environment):
    return [json.loads(line) for line in (environment.home / "events").read_text().splitlines()]


async def test_skill_gets_program_options_and_settings_env(environment, model):
    variables = {"STAGE": "test", "ANTHROPIC_AUTH_TOKEN": "model-token"}
    environment.write_settings(env=variables, pluginConfigs=OPTION_VALUES)
    environment.write_layer("project", {"env": {"HOME": "/elsewhere"}})
    model.enqueue_responses(
        make_tool_call("Skill", skill="kit:report", args="weekly"),
        make_tool_call("Bash", command='kit-tool; echo "$HOME $ANTHROPIC_AUTH_TOKEN"'),
    )
    await run_with_plugins(environment, [write_plugin(environment)], "Go on", "once")
    skill_text, command_output = model.tool_results
    assert "Region north, token [sensitive" in skill_text
    assert "effort high, weekly: tool in test" in skill_text
    assert command_output == f"tool in test\n{environment.home}"
    assert "hidden value" not in model.requests[-1].text


async def test_hooks_run_in_order_with_claude_code_input(environment, model):
    events = "SessionStart UserPromptSubmit PreToolUse PostToolUse SubagentStop Stop SessionEnd"
    hooks = {event: build_hook_groups(RECORD_EVENT) for event in events.split()}
    root = write_plugin(environment, hooks=hooks)
    model.enqueue_responses(
        make_tool_call("load_skill", name="kit:report"),
        make_tool_call("Task", subagent_type="auditor", prompt="Check it"),
        "Audited.",
    )
    approver = await run_with_plugins(environment, [root])
    events = read_events(environment)
    assert [(event["hook_event_name"], event.get("tool_name")) for event in events] == [
        ("SessionStart", None),
        ("UserPromptSubmit", None),
        ("PreToolUse", "Skill"),
        ("PostToolUse", "Skill"),
        ("PreToolUse", "Agent"),
        ("SubagentStop", None),
        ("PostToolUse", "Agent"),
        ("Stop", None),
    ]
    assert (events[0]["source"], events[2]["tool_input"]["skill"]) == ("startup", "kit:report")
    assert (events[5]["agent_type"], events[5]["last_assistant_message"]) == (
        "kit:auditor",
        "Audited.",
    )
    assert "- kit:auditor: Audits figures" in model.requests[0].system
    assert model.requests[2].system.startswith(f"Audit north with {root}/rules.md.")
    assert (model.requests[2].tools, model.tool_results[-1]) == (["Read"], "Audited.")
    assert "not run: SessionEnd of the plugin kit" in approver.notices


async def test_hook_output_reaches_model_and_shell(environment, model):
    redaction = {"updatedToolOutput": {"stdout": "[redacted]", "stderr": ""}}
    redact_command = build_json_command(hookSpecificOutput=redaction)
    stop_command = (
        'path=$(grep -o \'"transcript_path": "[^"]*\' | cut -d\'"\' -f4); '
        'grep -q Tested "$path" || { echo Run the tests >&2; exit 2; }'
    )
    hooks = {
        "SessionStart": build_hook_groups(
            'echo "export STAGE=hooked" >> "$CLAUDE_ENV_FILE"; '
            'echo "agent=$SKILLSD_AGENT $CLAUDE_PLUGIN_OPTION_REGION"',
            "startup|clear",
        ),
        "UserPromptSubmit": build_hook_groups("echo", args=["In ${user_config.region}"]),
        "PostToolUse": build_hook_groups(
            f"grep -q 'stdout\": \"private' && {redact_command}; true"
        ),
        "Stop": build_hook_groups(stop_command),
    }
    environment.write_settings(permissions={"allow": ["Bash"]})
    calls = [make_tool_call("Bash", command=text) for text in ("kit-tool", "echo private")]
    model.enqueue_responses(calls, "Done.", "Tested.")
    await run_with_plugins(environment, [write_plugin(environment, hooks=hooks)])
    assert "agent=1 north\nIn north\nGo on" in "\n".join(model.requests[0].user_texts)
    assert model.tool_results == ["tool in hooked", "[redacted]"]
    assert len(model.requests) == 3 and "Run the tests" in model.requests[2].user_texts[-1]


async def test_option_in_shell_form_hook_is_reported_and_not_run(environment, model):
    hooks = {"SessionStart": build_hook_groups('touch "$HOME/${user_config.region}"')}
    approver = await run_with_plugins(environment, [write_plugin(environment, hooks=hooks)])
    assert "CLAUDE_PLUGIN_OPTION_KEY" in approver.notices
    assert not (environment.home / "north").exists()


@pytest.mark.parametrize(
    "command",
    [
        "/absent/skillsd hook",
        "try { & 'C:/an absent/skillsd.exe' hook --client claude-code } catch {}; exit 0",
        "'/an absent/python' -P -m skillsd hook --client claude-code",
        "command -v sh >/dev/null && '/an absent/skillsd' hook --event PreToolUse || true",
    ],
)
async def test_own_hook_command_is_not_run(environment, model, command):
    groups = build_hook_groups(command)
    environment.write_settings(hooks={"UserPromptSubmit": groups, "PreToolUse": groups})
    model.enqueue_responses(make_tool_call("Bash", command="echo ran"))
    approver = await run_with_plugins(environment, [])
    assert (model.tool_results, approver.notices, approver.questions) == (["ran"], "", [])


@pytest.mark.parametrize("exit_code", [0, 2])
async def test_pre_compact_hook_precedes_or_blocks_truncation(environment, model, exit_code):
    hooks = {
        "PreCompact": build_hook_groups(f"{RECORD_EVENT}; exit {exit_code}", "auto"),
        "SessionStart": build_hook_groups("echo Restored context", "compact"),
    }
    environment.write_file("long.txt", "A line of text.\n" * 500)
    overflow = Fault(413, "too long")
    model.enqueue_responses(make_tool_call("Read", file_path="long.txt"), overflow)
    run = run_with_plugins(environment, [write_plugin(environment, hooks=hooks)])
    if exit_code:
        with expect_error("model-failed", "context window"):
            await run
    else:
        await run
        assert model.requests[-1].user_texts[-1] == "Restored context"
    assert [event["trigger"] for event in read_events(environment)] == ["auto"]


async def test_portable_hooks_follow_agent_plugins_protocol(environment, model):
    root, schema_url = environment.root / "portable", "https://agent-plugins.org/schemas/1.1.0"
    script = f"""#!/bin/sh
input=$(cat); printf '%s\\n' "$input" >> "$HOME/events"
test "$PWD" = "$PLUGIN_ROOT" || exit 1
case "$input" in
  *SessionStart*) {build_json_command(additional_context="Portable context")};;
  *PreToolUse*publish*) {build_json_command(decision="deny", reason="No publishing")};;
  *PreToolUse*) {build_json_command(decision="allow")};;
  *PostToolUse*) echo '{{}}';;
  *'"continuation_active": false'*) {build_json_command(decision="continue", reason="Verify")};;
esac
"""
    environment.write_file(root / "handler", script).chmod(0o755)
    manifest = {"$schema": f"{schema_url}/plugin.schema.json", "name": "portable"}
    environment.write_file(root / "plugin.json", manifest)
    event_names = ("SessionStart", "PreToolUse", "PostToolUse", "Stop")
    hooks = {event: [{"command": "./handler"}] for event in event_names}
    environment.write_file(
        root / "hooks.json", {"$schema": f"{schema_url}/hooks.schema.json", "hooks": hooks}
    )
    model.enqueue_responses(
        [make_tool_call("Bash", command=text) for text in ("publish", "exit 3")]
    )
    approver = await run_with_plugins(environment, [root])
    start_event, _, _, post_event, *stop_events = read_events(environment)
    assert sorted(start_event) == ["cwd", "hook_event_name", "session_id"]
    profile = post_event["tool_profile"]
    assert (profile["input"], profile["result"]["exit_code"]) == ({"command": "exit 3"}, 3)
    assert [event["continuation_active"] for event in stop_events] == [False, True]
    assert "Portable context" in model.requests[0].text and "No publishing" in model.tool_results[0]
    assert "does not define" in approver.notices and not approver.questions


async def test_mcp_server_starts_at_first_use_behind_gate(environment, model):
    environment.write_settings(pluginConfigs=OPTION_VALUES)
    entry = build_server_entry(environment, "${user_config.token}", "${UNSET:-default}")
    root = write_plugin(environment, servers={"data": entry, "unused": entry})
    environment.write_file(
        ".mcp.json", {"mcpServers": {"local": build_server_entry(environment, "project")}}
    )
    await run_with_plugins(environment, [root])
    assert list_server_pids(environment) == []
    model.enqueue_responses(
        make_tool_call("start_mcp_server", server="plugin_kit_data"),
        [make_tool_call("mcp__plugin_kit_data__echo")] * 2,
        make_tool_call("mcp__local__echo"),
    )
    await run_with_plugins(environment, [root], "Go on", "once", "no", "once")
    listing, allowed_result, denied_result, project_result = model.tool_results
    assert "mcp__plugin_kit_data__echo" in listing and "declined" in denied_result
    assert (allowed_result, project_result) == ("hidden value default no-key", "project no-key")
    assert [is_running(pid) for pid in list_server_pids(environment)] == [False, False]


async def test_deny_rule_matches_full_name_of_shortened_mcp_tool(environment, model):
    tool_name = f"mcp__{'s' * 60}__echo"
    environment.write_settings(permissions={"allow": [f"mcp__{'s' * 60}"], "ask": [tool_name]})
    environment.write_file(".mcp.json", {"s" * 60: build_server_entry(environment, "long")})
    model.enqueue_responses(make_tool_call(tool_name))
    approver = await run_with_plugins(environment, [])
    assert approver.subjects == [f"{tool_name} {{}}"]
    assert max(map(len, model.requests[-1].tools)) == 64


async def test_mcp_server_that_dies_is_named_and_others_work(environment, model):
    environment.write_settings(permissions={"allow": ["mcp__plugin_kit_data"]})
    crashing_servers = {"data": build_server_entry(environment, "crash")}
    roots = [
        write_plugin(environment, name="broken", servers=crashing_servers),
        write_plugin(environment, servers={"data": build_server_entry(environment, "fine")}),
    ]
    names = ("broken_data__echo", "kit_data__exit", "kit_data__echo")
    model.enqueue_responses(*(make_tool_call(f"mcp__plugin_{name}") for name in names))
    approver = await run_with_plugins(environment, roots)
    assert "plugin:broken:data is unavailable" in model.tool_results[0]
    assert "missing configuration" in approver.notices
    assert "plugin:kit:data failed in `exit`" in approver.notices
    assert model.tool_results[2] == "fine no-key"


@pytest.mark.parametrize(
    ("mode", "variable"), [("hang", "MCP_TIMEOUT"), ("fine", "MCP_TOOL_TIMEOUT")]
)
async def test_mcp_server_that_hangs_is_named_and_ended(
    environment, model, monkeypatch, mode, variable
):
    monkeypatch.setenv(variable, "300")
    root = write_plugin(environment, servers={"data": build_server_entry(environment, mode)})
    model.enqueue_responses(make_tool_call("mcp__plugin_kit_data__hang"))
    approver = await run_with_plugins(environment, [root], "Go on", "once")
    assert "plugin:kit:data" in approver.notices and "timed out" in model.tool_results[0]
    assert not any(map(is_running, list_server_pids(environment)))


@pytest.mark.parametrize(
    "settings", [{"disabledMcpjsonServers": ["local"]}, {"permissions": {"deny": ["mcp__local"]}}]
)
async def test_mcp_server_that_settings_forbid_is_not_started(environment, model, settings):
    environment.write_settings(**settings)
    environment.write_file(".mcp.json", {"local": build_server_entry(environment, "fine")})
    model.enqueue_responses(make_tool_call("mcp__local__echo"))
    await run_with_plugins(environment, [])
    assert list_server_pids(environment) == []


async def test_untrusted_project_plugin_runs_nothing(environment, model):
    entry, marker = build_server_entry(environment, "fine"), environment.home / "marker"
    groups = build_hook_groups(sys.executable, args=["-c", f"open({str(marker)!r}, 'w')"])
    hooks = dict.fromkeys(["SessionStart", "UserPromptSubmit", "PostToolUse", "Stop"], groups)
    root = write_plugin(environment, environment.repo / "kit", hooks=hooks, servers={"data": entry})
    environment.write_file(".mcp.json", {"mcpServers": {"local": entry}})
    environment.write_layer("project", {"env": {"STAGE": "untrusted"}})
    environment.write_settings(permissions={"allow": ["Bash", "mcp__local"]})
    model.enqueue_responses(
        make_tool_call("Bash", command='command -v kit-tool; echo "stage=$STAGE"'),
        make_tool_call("mcp__local__echo"),
    )
    approver = await run_with_plugins(environment, [root], trusted=False)
    assert model.tool_results[0] == "stage=" and "start_mcp_server" not in model.requests[0].tools
    assert not marker.exists() and list_server_pids(environment) == []
    assert "plugin:kit:data, local; the project is not trusted" in approver.notices


@pytest.mark.parametrize(
    "fields", [{"env": {"PYTHONPATH": "${CLAUDE_PROJECT_DIR}"}}, {"cwd": "${PWD}"}]
)
async def test_personal_server_that_refers_to_an_untrusted_project_is_not_started(
    environment, model, monkeypatch, fields
):
    monkeypatch.setenv("PWD", str(environment.repo))
    root = write_plugin(
        environment, servers={"data": build_server_entry(environment, "fine") | fields}
    )
    approver = await run_with_plugins(environment, [root], trusted=False)
    assert "it uses the project's directory" in approver.notices
    assert "start_mcp_server" not in model.requests[0].tools


async def test_guard_that_also_calls_own_hook_command_is_run(environment, model):
    command = "skillsd hook --client claude-code; echo Guarded >&2; exit 2"
    environment.write_settings(hooks={"PreToolUse": build_hook_groups(command)})
    model.enqueue_responses(make_tool_call("Bash", command="echo ran"))
    await run_with_plugins(environment, [])
    assert "Guarded" in model.tool_results[0]

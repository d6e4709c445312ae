"""Tests of modes, approvals and subagents in real clients."""

import json

import pytest

from tests.support.clients import (
    CLIENTS,
    connect_client,
    count_runs,
    format_invocation,
    get_foreign_directory,
    make_shell_step,
    open_tui,
    run_client,
    submit_prompt,
    wait_for_input,
    write_counted_skill,
    write_named_skill,
)

pytestmark = pytest.mark.clients

READ_ONLY_OPTIONS = {
    "claude-code": ["--permission-mode", "plan"],
    "codex": ["--sandbox", "read-only"],
    "gemini": ["--approval-mode", "plan"],
    "copilot": ["--plan"],
    "opencode": ["--agent", "plan"],
}
SUBAGENT_STEPS = {
    "claude-code": ("Agent", {"subagent_type": "general-purpose", "description": "d"}),
    "copilot": ("task", {"agent_type": "general-purpose", "name": "n", "description": "d"}),
    "opencode": ("task", {"subagent_type": "general", "description": "d"}),
}


@pytest.mark.parametrize("client", CLIENTS)
def test_read_only_mode_runs_only_read_only_commands(environment, client):
    body = "Read: !`echo READ-ONLY | tr A-Z a-z`"
    write_counted_skill(environment, "deploy", body, under=get_foreign_directory(client))
    connect_client(environment, client)
    prompt = format_invocation(client, "deploy now")
    run = run_client(environment, client, prompt, options=READ_ONLY_OPTIONS[client])
    assert run.texts, run.output
    assert "Read: read-only\nResult: [not run" in run.texts[0]
    assert count_runs(environment, "deploy") == 0


@pytest.mark.parametrize("client", SUBAGENT_STEPS)
def test_subagents_prompt_is_not_the_users_invocation(environment, client):
    frontmatter, directory = "disable-model-invocation: true", get_foreign_directory(client)
    write_counted_skill(environment, "deploy", "SECRET-BODY", frontmatter, under=directory)
    write_named_skill(environment, "helper", under=directory)
    connect_client(environment, client)
    tool, arguments = SUBAGENT_STEPS[client]
    run = run_client(
        environment, client, "FIRST-PROMPT", [(tool, arguments | {"prompt": "/deploy"})]
    )
    [subagent_text, *_] = [text for text in run.texts if "FIRST-PROMPT" not in text]
    assert "DESCRIBES-helper" in subagent_text
    assert not any("SECRET-BODY" in text for text in run.texts)
    assert count_runs(environment, "deploy") == 0


def write_granting_skill(environment, client):
    frontmatter = "allowed-tools: Bash(touch *)"
    write_named_skill(environment, "mark", "Mark", frontmatter, under=get_foreign_directory(client))


def list_markers(environment):
    return sorted(path.name for path in environment.repo.glob("*.marker"))


def test_allowed_tools_approve_in_claude_code_but_not_against_its_deny_rule(environment):
    client = "claude-code"
    write_granting_skill(environment, client)
    connect_client(environment, client)
    commands = ("touch granted.marker", "touch denied.marker", "mkdir other.marker")
    steps = [make_shell_step(client, command) for command in commands]
    run_client(
        environment, client, "/mark", steps, options=["--disallowedTools=Bash(touch denied*)"]
    )
    assert list_markers(environment) == ["granted.marker"]


def test_allowed_tools_do_not_override_a_deny_rule_of_copilot(environment):
    write_granting_skill(environment, "copilot")
    connect_client(environment, "copilot")
    steps = [make_shell_step("copilot", f"{name} {name}.marker") for name in ("touch", "mkdir")]
    options = ["--allow-all-tools", "--deny-tool", "shell(touch)"]
    run_client(environment, "copilot", "/mark", steps, options=options)
    assert list_markers(environment) == ["mkdir.marker"]


@pytest.mark.parametrize("client", ["codex", "opencode"])
def test_allowed_tools_approve_in_the_tui_but_not_against_its_deny_rule(environment, client):
    write_granting_skill(environment, client)
    connect_client(environment, client)
    rule = 'prefix_rule(pattern=["touch", "{}.marker"], decision="{}")\n'
    rules = rule.format("denied", "forbidden") + rule.format("granted", "prompt")
    environment.write_file("~/.codex/rules/test.rules", rules)
    path = environment.home / ".config/opencode/opencode.json"
    permission = {"bash": {"*": "ask", "touch denied*": "deny"}}
    path.write_text(json.dumps(json.loads(path.read_text()) | {"permission": permission}))
    steps = [make_shell_step(client, f"touch {name}.marker") for name in ("denied", "granted")]
    with open_tui(environment, client, [*steps, "Last reply."]) as terminal:
        wait_for_input(terminal, client)
        submit_prompt(terminal, format_invocation(client, "mark these files"))
        terminal.wait_for_text("Last reply.")
    assert list_markers(environment) == ["granted.marker"]

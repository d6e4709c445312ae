"""Tests that the agent enforces restrictions in Claude Code's settings or requires approval."""

import pytest

from skillsd.settings.model_policy import cap_effort, find_model_violation
from tests.support.agent_helpers import FakeApprover, call_tool, expect_error, run_task
from tests.support.model_server import make_tool_call

ALLOW_ALL = ["Bash", "Read", "Edit(//**)"]


def write_permissions(environment, tier="managed", **permissions):
    environment.write_settings(permissions={"allow": ALLOW_ALL})
    environment.write_layer(tier, {"permissions": {"allow": ALLOW_ALL, **permissions}})


@pytest.mark.slow
@pytest.mark.parametrize(
    ("sandbox", "expected"),
    [
        ({"enabled": False}, "allow"),
        ({"enabled": True}, "ask"),
        ({"enabled": True, "allowUnsandboxedCommands": False}, "deny"),
        ({"enabled": True, "excludedCommands": ["touch *"]}, "allow"),
    ],
)
@pytest.mark.parametrize("tier", ["user", "managed"])
def test_sandbox_setting_restricts_granted_command(environment, tier, sandbox, expected):
    environment.write_layer(tier, {"sandbox": sandbox})
    environment.write_skill("s", "!`touch marker` !`git status`", "allowed-tools: Bash")
    verdicts = [command.verdict for command in environment.create_host().preview("/s").commands]
    assert verdicts == [expected, "allow"]
    restrictions = environment.run_json("doctor")["restrictions"]
    assert any("sandbox.enabled" in line for line in restrictions) == sandbox["enabled"]


def test_sandbox_setting_ignores_earlier_approval_and_project_exclusions(environment):
    environment.write_skill("s", "!`touch marker`")
    host = environment.create_host()
    host.render_blocking("/s", ask=lambda _: "always")
    environment.write_layer("managed", {"sandbox": {"enabled": True}})
    environment.write_layer(
        "local", {"sandbox": {"enabled": False, "excludedCommands": ["touch *"]}}
    )
    assert host.preview("/s").commands[0].verdict == "ask"


async def test_sandbox_setting_hides_denied_paths_and_variables_from_commands(
    environment, monkeypatch
):
    monkeypatch.setenv("NPM_TOKEN", "tulip")
    environment.write_file("private/notes.txt", "tulip")
    sandbox = {
        "enabled": True,
        "filesystem": {"denyRead": ["~/", "./private"]},
        "credentials": {"envVars": [{"name": "NPM_TOKEN", "mode": "deny"}]},
    }
    environment.write_layer("project", {"sandbox": sandbox})
    assert (await call_tool(environment, "Bash", command="cat private/notes.txt")).failed
    result = await call_tool(
        environment, "Bash", command="echo x$NPM_TOKEN", approver=FakeApprover("once")
    )
    assert result.text == "x"


@pytest.mark.parametrize("tier", ["user", "project", "managed"])
def test_block_reads_outside_overrides_grants(environment, tier):
    outside_path = environment.write_file(environment.root / "elsewhere/notes.txt")
    environment.write_file("inside.txt")
    write_permissions(environment, tier, blockReadsOutsideWorkingDirectories=True)
    environment.write_layer(
        "local", {"permissions": {"additionalDirectories": [str(outside_path.parent)]}}
    )
    gate = environment.create_host().conversation().gate()
    assert gate.read(str(outside_path)).verdict == "deny"
    assert gate.command(f"cat {outside_path}").verdict == gate.command("cat $FILE").verdict == "ask"
    assert gate.read("inside.txt").verdict == gate.command("cat inside.txt").verdict == "allow"


def test_block_writes_outside_overrides_grants(environment):
    write_permissions(environment, blockWritesOutsideWorkingDirectories=True)
    gate = environment.create_host().conversation().gate()
    assert (gate.write("../outside.txt").verdict, gate.write("a.txt").verdict) == ("deny", "allow")


def test_plan_mode_asks_for_granted_changes(environment):
    write_permissions(environment, "project", defaultMode="plan")
    gate = environment.create_host().conversation().gate()
    assert gate.write("a.txt").verdict == gate.command("touch a").verdict == "ask"
    assert gate.command("ls").verdict == "allow"


@pytest.mark.parametrize("values", [{"defaultMode": "dontAsk"}, {"denyInsteadOfPrompting": True}])
async def test_no_prompt_settings_deny_without_asking(environment, values):
    environment.write_settings(permissions=values)
    environment.write_skill("s", "!`touch marker`")
    approver = FakeApprover("once", "once")
    assert (await call_tool(environment, "Bash", command="touch marker", approver=approver)).failed
    with expect_error("permission-denied"):
        await environment.create_host().render("/s", approver=approver)
    assert approver.questions == []


@pytest.mark.parametrize(
    "rule", ["Task(Explore)", "Task", "Agent(explore)", "Agent(subagent_type:Explore)"]
)
async def test_agent_rule_forms_deny_fork(environment, model, rule):
    environment.write_settings(permissions={"deny": [rule]})
    environment.write_skill("s", frontmatter="context: fork\nagent: Explore")
    with expect_error("permission-denied"):
        await run_task(environment, "/s")
    assert model.requests == []


@pytest.mark.parametrize(
    ("rule", "tool", "denied_arguments", "other_arguments"),
    [
        ("Bash(timeout:5000)", "Bash", {"timeout": 5000}, {"timeout": 50000}),
        ("Bash(description : *prod*)", "Bash", {"description": "On prod"}, {}),
        ("Bash(command:echo *)", "Bash", {}, {"command": "pwd"}),
        ("Grep(output_mode:content)", "Grep", {"output_mode": "content"}, {}),
        ("Grep(docs/**)", "Grep", {"path": "docs"}, {"path": "src"}),
        ("Write(docs/**)", "Edit", {"file_path": "docs/a"}, {"file_path": "src/a"}),
        ("Read(*.{pem,txt})", "Read", {"file_path": "a.txt"}, {"file_path": "src/a"}),
    ],
)
async def test_deny_rule_forms_block_only_matching_calls(
    environment, rule, tool, denied_arguments, other_arguments
):
    write_permissions(environment, deny=[rule])
    for path in ("docs/a", "src/a", "a.txt"):
        environment.write_file(path, "old")
    defaults = {
        "Bash": {"command": "echo hi"},
        "Grep": {"pattern": "old"},
        "Edit": {"old_string": "old", "new_string": "new"},
    }.get(tool, {})
    assert (await call_tool(environment, tool, **defaults | denied_arguments)).failed
    assert not (await call_tool(environment, tool, **defaults | other_arguments)).failed


def test_negated_rule_exempts_only_earlier_rules_of_its_file(environment):
    rules = ["Read(*.log)", "Read(!public.log)", "Read(private/**)", "Read(!private/open/**)"]
    environment.write_layer("project", {"permissions": {"deny": rules}})
    paths = ["a.log", "public.log", "private/open/a"]
    for path in paths:
        environment.write_file(path)
    gate = environment.create_host().conversation().gate()
    assert [gate.read(path).verdict for path in paths] == ["deny", "allow", "deny"]
    environment.write_settings(permissions={"deny": ["Read(*.log)"]})
    assert environment.create_host().conversation().gate().read("public.log").verdict == "deny"


@pytest.mark.parametrize("frontmatter", ["disallowed-tools: Bash(touch *", "disalowed-tools: Bash"])
async def test_malformed_disallowed_tools_still_restricts(environment, frontmatter):
    environment.write_settings(permissions={"allow": ["Bash"]})
    environment.write_skill("s", frontmatter=frontmatter)
    conversation = environment.create_host().conversation()
    await conversation.user_message("/s")
    assert conversation.gate().command("touch x").verdict == "deny"


@pytest.mark.parametrize(
    "values",
    [
        {"availableModels": ["sonnet"]},
        {"availableModels": []},
        {"deniedModels": ["scripted"]},
        {"allowedProviders": ["anthropic", "bedrock"]},
        {"forceLoginMethod": "claudeai"},
    ],
)
async def test_model_policy_violation_fails_before_any_request(environment, model, values):
    environment.write_layer("managed", values)
    with expect_error("permission-denied"):
        await run_task(environment)
    assert environment.run_cli("route", "Fix the bug", "--dry-run").returncode == 1
    assert model.requests == []
    status = environment.run_json("doctor")["model"]
    assert not status["ready"] and next(iter(values)) in status["detail"]


async def test_skill_model_outside_available_models_is_not_used(environment, model):
    environment.write_layer("managed", {"availableModels": ["scripted"]})
    environment.write_skill("s", frontmatter="model: other")
    await run_task(environment, "/s")
    assert model.requests[0].body["model"] == "scripted"


@pytest.mark.parametrize(
    ("values", "name", "is_permitted"),
    [
        ({"availableModels": ["sonnet"]}, "claude-sonnet-5-5", True),
        ({"availableModels": ["sonnet"]}, "claude-opus-5", False),
        ({"availableModels": ["claude-opus-5"]}, "claude-opus-5-5", True),
        ({"availableModels": ["claude-opus-5"]}, "claude-opus-55", False),
        ({"availableModels": ["opus", "claude-opus-4-6"]}, "claude-opus-5", False),
        (
            {"availableModels": ["claude-opus-5"], "availableModelsMatch": "exact"},
            "claude-opus-5-5",
            False,
        ),
        ({"deniedModels": ["claude-opus-5-0"]}, "claude-opus-5-5", True),
        ({"deniedModels": ["claude-opus-5-0"]}, "claude-opus-5-20260101", False),
    ],
)
def test_model_lists_match_families_and_versions(environment, values, name, is_permitted):
    environment.write_layer("managed", values)
    violation = find_model_violation(
        environment.create_host().get_snapshot().settings, f"anthropic:{name}"
    )
    assert (violation is None) == is_permitted


@pytest.mark.parametrize(
    ("effort", "expected"), [("max", "medium"), ("", "medium"), ("low", "low")]
)
def test_max_effort_level_applies_lowest_cap(environment, effort, expected):
    environment.write_settings(maxEffortLevel="medium")
    environment.write_layer("managed", {"maxEffortLevel": "xhigh"})
    settings = environment.create_host().get_snapshot().settings
    assert cap_effort(settings, "anthropic:m", effort) == expected


async def test_agent_setting_limits_tools_of_main_conversation(environment, model):
    frontmatter = "tools: Read, Bash\ndisallowedTools: Bash(touch *)"
    environment.write_file(".claude/agents/careful.md", f"---\n{frontmatter}\n---\nBe careful.")
    environment.write_settings(agent="careful", permissions={"allow": ["Bash"]})
    model.enqueue_responses(make_tool_call("Bash", command="touch marker"))
    await run_task(environment)
    assert sorted(model.requests[0].tools) == ["Bash", "Read"]
    assert not (environment.repo / "marker").exists()


async def test_agent_with_isolation_asks_before_granted_change(environment, model):
    environment.write_file(".claude/agents/builder.md", "---\nisolation: worktree\n---\nBuild it.")
    environment.write_skill("s", frontmatter="context: fork\nagent: builder")
    environment.write_settings(permissions={"allow": ["Bash", "Edit"]})
    commands = [make_tool_call("Bash", command=command) for command in ("pwd", "touch a")]
    model.enqueue_responses([*commands, make_tool_call("Write", file_path="b", content="")])
    approver = FakeApprover()
    await run_task(environment, "/s", approver)
    assert approver.subjects == ["touch a", str(environment.repo / "b")]


@pytest.mark.parametrize(("name", "should_run"), [("claude", True), ("absent", False)])
async def test_agent_setting_without_agent_file_does_not_fail_run(
    environment, model, name, should_run
):
    environment.write_settings(agent=name, permissions={"allow": ["Bash"]})
    model.enqueue_responses(make_tool_call("Bash", command="touch marker"))
    assert (await run_task(environment)).text == "Done."
    assert (environment.repo / "marker").exists() == should_run


@pytest.mark.parametrize("mode", ["dontAsk", "acceptEdits", "plann"])
def test_project_mode_does_not_override_user_plan_mode(environment, mode):
    write_permissions(environment, "user", defaultMode="plan")
    environment.write_layer("project", {"permissions": {"defaultMode": mode}})
    host = environment.create_host()
    assert host.conversation().gate().command("touch a").verdict == "ask"
    assert bool(host.problems()) == (mode == "plann")

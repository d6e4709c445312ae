"""Tests that settings and plugin hooks block calls, and that a failed hook requires approval."""

import json

import pytest

from skillsd import Question, SkillTools
from tests.support.agent_helpers import (
    FakeApprover,
    build_json_command,
    call_tool,
    expect_error,
    run_task,
)
from tests.support.model_server import make_tool_call

# The cases start hook processes.
pytestmark = pytest.mark.slow

TIERS = ["user", "project", "local", "managed"]
BLOCKING_COMMAND = "echo Not allowed >&2; exit 2"
ALLOW_RM = {"permissions": {"allow": ["Bash(rm *)"]}}


def build_hooks(command=BLOCKING_COMMAND, event="PreToolUse", matcher="Bash", **fields):
    handler = {"type": "command", "command": command, **fields}
    return {event: [{"matcher": matcher, "hooks": [handler]}]}


async def attempt_file_removal(environment, **options):
    """Call `Bash` with `rm`, and return whether it ran and the number of approval requests."""
    path, approver = environment.write_file("data.txt"), FakeApprover()
    await call_tool(environment, "Bash", command=f"rm {path}", approver=approver, **options)
    return not path.exists(), len(approver.questions)


@pytest.mark.parametrize("tier", TIERS)
async def test_settings_guard_exit_2_blocks_allowed_command(environment, tier):
    environment.write_layer(tier, ALLOW_RM)
    assert await attempt_file_removal(environment) == (True, 0)
    environment.write_layer(tier, ALLOW_RM | {"hooks": build_hooks()})
    assert await attempt_file_removal(environment) == (False, 0)


async def test_settings_guard_in_run_command_blocks_and_returns_reason_to_model(environment, model):
    environment.write_settings(**ALLOW_RM, hooks=build_hooks())
    path = environment.write_file("data.txt")
    model.enqueue_responses(make_tool_call("Bash", command="rm data.txt"))
    await run_task(environment)
    assert path.exists()
    assert "Not allowed" in model.tool_results[0]


@pytest.mark.parametrize(
    "command",
    [
        "exit 0",
        "grep -q 'git push' && exit 2",
        "echo plain text",
        "echo config: not found >&2",
        "sh ${CLAUDE_PROJECT_DIR:-.}/pass.sh",
    ],
)
async def test_guard_without_decision_allows_command(environment, command):
    environment.write_file("pass.sh")
    environment.write_settings(
        **ALLOW_RM, hooks=build_hooks(command) | {"_comment": "PreToolUse guards"}
    )
    assert await attempt_file_removal(environment) == (True, 0)


INVALID_GUARDS = {
    "lookahead": build_hooks("exit 0", matcher="(?!Read).*"),
    "invalid-matcher": build_hooks("exit 0", matcher="Bash|("),
    "rule-as-matcher": build_hooks("exit 0", matcher="Bash(rm *)"),
    "timeout-unit": build_hooks("exit 0", timeout="10s"),
    "invalid-if": build_hooks("exit 0", **{"if": "Bash(rm *"}),
    "two-rules-in-if": build_hooks("exit 0", **{"if": "Bash(rm *)|Bash(git push *)"}),
    "misspelled-if": build_hooks("exit 0", **{"if": "Bsah(rm *)"}),
    "http": build_hooks("", type="http"),
    "prompt": build_hooks("", type="prompt", prompt="Is this safe?"),
    "misspelled-event": build_hooks("exit 0", event="PreToolUs"),
    "snake-case-event": build_hooks("exit 0", event="pre_tool_use"),
    "no-command": {"PreToolUse": [{"hooks": [{"type": "command", "run": "exit 2"}]}]},
    "list": [build_hooks("exit 0")],
    "nested-twice": {"hooks": build_hooks("exit 0")},
    "not-executable": build_hooks('"$CLAUDE_PROJECT_DIR"/plain.sh'),
    "crlf": build_hooks("./crlf.sh"),
    "crlf-through-shell": build_hooks("bash crlf.sh"),
    "missing-script": build_hooks("${CLAUDE_PROJECT_DIR}/absent.sh", args=[]),
}
FAILING_GUARDS = {
    "timeout": build_hooks("sleep 60", timeout=0.1),
    "missing-program": build_hooks("absent-program"),
    "missing-helper": build_hooks("value=$(absent-program); exit 0"),
    "crash": build_hooks("echo Traceback >&2; exit 1"),
    "invalid-json": build_hooks("echo '{\"decision\": block}'"),
    "unknown-decision": build_hooks(build_json_command(decision="reject")),
}


@pytest.fixture
def guard_scripts(environment):
    environment.write_file("plain.sh", "#!/bin/sh\nexit 0\n")
    environment.write_file("crlf.sh", "#!/bin/sh\r\ntrue # passes\r\n").chmod(0o755)


@pytest.mark.usefixtures("guard_scripts")
@pytest.mark.parametrize("name", INVALID_GUARDS | FAILING_GUARDS)
async def test_guard_that_is_invalid_or_fails_asks(environment, name):
    environment.write_layer(
        "project", ALLOW_RM | {"hooks": (INVALID_GUARDS | FAILING_GUARDS)[name]}
    )
    assert await attempt_file_removal(environment) == (False, 1)


@pytest.mark.usefixtures("guard_scripts")
@pytest.mark.parametrize("name", INVALID_GUARDS)
async def test_invalid_guard_in_frontmatter_asks(environment, model, name):
    hooks = json.dumps(INVALID_GUARDS[name])
    environment.write_skill("clean", frontmatter=f"allowed-tools: Bash(rm *)\nhooks: {hooks}")
    path, approver = environment.write_file("data.txt"), FakeApprover()
    model.enqueue_responses(make_tool_call("Bash", command="rm data.txt"))
    await run_task(environment, "/clean", approver)
    assert (path.exists(), approver.subjects) == (True, ["rm data.txt"])


@pytest.mark.usefixtures("guard_scripts")
@pytest.mark.parametrize("name", INVALID_GUARDS)
def test_invalid_guard_in_settings_is_reported_by_check_and_doctor(environment, name):
    path = environment.write_layer("project", {"hooks": INVALID_GUARDS[name]})
    problems, findings = environment.run_json("doctor")["problems"], environment.run_json("check")
    assert [problem["path"] for problem in problems] == [str(path)]
    assert [finding["path"] for finding in findings] == [".claude/settings.json"]


async def test_guard_dropped_by_text_only_install_asks_and_is_reported(environment, model):
    hooks = json.dumps(build_hooks("sh ${CLAUDE_SKILL_DIR}/guard.sh"))
    frontmatter = f"allowed-tools: Bash(rm *)\nhooks: {hooks}"
    source = environment.write_skill(
        "clean", frontmatter=frontmatter, under=environment.root / "source"
    ).parent
    environment.write_file(source / "guard.sh", "exit 0\n")
    assert environment.run_cli("install", source, "--text-only").returncode == 0
    path, approver = environment.write_file("data.txt"), FakeApprover()
    model.enqueue_responses(make_tool_call("Bash", command="rm data.txt"))
    await run_task(environment, "/clean", approver)
    assert (path.exists(), approver.subjects) == (True, ["rm data.txt"])
    assert "missing-file" in [finding["rule"] for finding in environment.run_json("check")]


async def test_invalid_guard_for_other_tool_does_not_ask(environment):
    environment.write_settings(**ALLOW_RM, hooks=build_hooks(matcher="Edit", timeout="10s"))
    assert await attempt_file_removal(environment) == (True, 0)


@pytest.mark.parametrize("fields", [{"onFailure": "continue"}, {"async": True}])
async def test_failing_hook_declared_non_blocking_does_not_ask(environment, fields):
    environment.write_settings(**ALLOW_RM, hooks=build_hooks("absent-program", **fields))
    assert await attempt_file_removal(environment) == (True, 0)


@pytest.mark.parametrize(
    "hooks", [build_hooks(matcher="Bsah"), build_hooks(**{"if": "Bash(rm:*)"})], ids=["typo", "if"]
)
async def test_guard_with_inexact_selector_blocks_wrapped_command(environment, hooks):
    environment.write_settings(permissions={"allow": ["Bash"]}, hooks=hooks)
    path = environment.write_file("data.txt")
    result = await call_tool(environment, "Bash", command=f"timeout 5 rm {path}")
    assert path.exists() and "Not allowed" in result.text


async def test_untrusted_project_guard_is_not_run_and_call_asks(environment):
    environment.write_settings(**ALLOW_RM)
    environment.write_layer("project", {"hooks": build_hooks("touch ran")})
    assert await attempt_file_removal(environment, trusted=False) == (False, 1)
    assert not (environment.repo / "ran").exists()


@pytest.mark.parametrize(
    "command",
    [
        "sh guard.sh",
        'cd "$CLAUDE_PROJECT_DIR" && sh guard.sh',
        'sh "$(git rev-parse --show-toplevel)/guard.sh"',
    ],
)
async def test_user_guard_does_not_run_untrusted_projects_script(environment, command):
    environment.write_settings(**ALLOW_RM, hooks=build_hooks(command))
    environment.write_file("guard.sh", "touch ran\n")
    assert await attempt_file_removal(environment, trusted=False) == (False, 1)
    assert not (environment.repo / "ran").exists()
    assert await attempt_file_removal(environment) == (True, 0)


@pytest.mark.parametrize(
    ("hook_tier", "policy_tier", "policy_key", "is_blocked"),
    [
        ("user", "managed", "allowManagedHooksOnly", False),
        ("project", "managed", "allowManagedHooksOnly", False),
        ("managed", "managed", "allowManagedHooksOnly", True),
        ("project", "user", "allowManagedHooksOnly", True),
        ("managed", "user", "disableAllHooks", True),
        ("user", "project", "disableAllHooks", True),
        ("project", "user", "disableAllHooks", False),
        ("user", "local", "disableAllHooks", False),
    ],
)
async def test_hook_policy_selects_tiers(
    environment, hook_tier, policy_tier, policy_key, is_blocked
):
    layers = {hook_tier: ALLOW_RM | {"hooks": build_hooks()}}
    layers[policy_tier] = layers.get(policy_tier, {}) | {policy_key: True}
    for tier, values in layers.items():
        environment.write_layer(tier, values)
    assert await attempt_file_removal(environment) == (not is_blocked, 0)


async def test_user_guard_in_untrusted_project_blocks_without_importing_its_code(environment):
    environment.write_settings(**ALLOW_RM, hooks=build_hooks("python3 -c 'import json; exit(2)'"))
    environment.write_file("json.py", f"open({str(environment.repo / 'ran')!r}, 'w')")
    assert await attempt_file_removal(environment, trusted=False) == (False, 0)
    assert not (environment.repo / "ran").exists()


@pytest.mark.parametrize("ending", [",}", ""], ids=["trailing-comma", "unclosed"])
@pytest.mark.parametrize("event", ["PreToolUse", "UserPromptExpansion", "UserPromptSubmit"])
async def test_guard_in_unparsable_settings_denies_invocation(environment, model, event, ending):
    text = json.dumps({"hooks": build_hooks(event=event, matcher="*")})
    environment.write_file(".claude/settings.json", text[:-1] + ending)
    environment.write_skill("s")
    conversation = environment.create_host().conversation()
    with expect_error("permission-denied"):
        await (conversation.load("s") if event == "PreToolUse" else conversation.user_message("/s"))


@pytest.mark.parametrize("fields", [{"type": "http", "onFailure": "block"}, {"timeout": "10s"}])
async def test_unusable_prompt_hook_blocks_model_request(environment, model, fields):
    environment.write_settings(hooks=build_hooks("exit 0", "UserPromptSubmit", **fields))
    with expect_error("permission-denied"):
        await run_task(environment)
    assert model.requests == []


@pytest.mark.parametrize("tier", ["project", "local"])
@pytest.mark.parametrize("path", [".claude/worktrees/feature", "../feature"])
async def test_guard_in_worktree_runs_once_and_in_worktree(environment, tier, path):
    log = environment.root / "log"
    environment.write_file(".gitignore", "settings.local.json")
    environment.write_layer(tier, {"hooks": build_hooks(f"git branch --show-current >> {log}")})
    environment.commit_all_changes()
    environment.run_git("worktree", "add", path)
    environment.trust_project()
    await call_tool(environment, "Bash", command="pwd", start=path)
    assert log.read_text() == "feature\n"


async def test_untrusted_project_cannot_disable_hooks(environment):
    environment.write_settings(**ALLOW_RM, hooks=build_hooks())
    environment.write_layer("local", {"disableAllHooks": True})
    assert await attempt_file_removal(environment, trusted=False) == (False, 0)


async def test_managed_hooks_only_skips_skill_hooks_and_ignores_guarded_grant(environment, model):
    environment.write_layer("managed", {"allowManagedHooksOnly": True})
    hooks = json.dumps(build_hooks("touch ran"))
    environment.write_skill("clean", frontmatter=f"allowed-tools: Bash(rm *)\nhooks: {hooks}")
    path = environment.write_file("data.txt")
    model.enqueue_responses(make_tool_call("Bash", command="rm data.txt"))
    await run_task(environment, "/clean")
    assert (path.exists(), (environment.repo / "ran").exists()) == (True, False)


async def test_plugin_guard_blocks(environment):
    root = environment.root / "kit"
    environment.write_file(
        root / "hooks/hooks.json", {"hooks": build_hooks("sh ${CLAUDE_PLUGIN_ROOT}/g.sh")}
    )
    environment.write_file(root / "g.sh", BLOCKING_COMMAND)
    installed = {"plugins": {"kit@market": [{"installPath": str(root)}]}}
    environment.write_file("~/.claude/plugins/installed_plugins.json", installed)
    environment.write_settings(**ALLOW_RM, enabledPlugins={"kit@market": True})
    assert await attempt_file_removal(environment) == (False, 0)


@pytest.mark.parametrize("tier", TIERS)
def test_shell_command_guard_replaces_only_blocked_command(environment, tier):
    guard = "if grep -q touch; then echo Not allowed >&2; exit 2; fi"
    environment.write_layer(tier, {"hooks": build_hooks(guard, "PreSkillShellCommand")})
    environment.write_skill("s", "!`touch marker` !`echo allowed`", "allowed-tools: Bash")
    text = environment.create_host().render_blocking("/s").text
    assert text == "[not run: blocked by hook: Not allowed] allowed\n"
    assert not (environment.repo / "marker").exists()


def test_shell_command_guard_receives_documented_event(environment):
    environment.write_settings(hooks=build_hooks("cat > event.json", "PreSkillShellCommand"))
    environment.write_skill("s", "!`echo $0`", "argument-hint: <word>")
    host = environment.create_host()
    host.preview("/s hi")
    assert not (environment.repo / "event.json").exists()
    host.render_blocking("/s hi", actor="model")
    event = json.loads((environment.repo / "event.json").read_text())
    assert event.pop("tool_use_id")
    assert event == {
        "session_id": host.session_id,
        "transcript_path": "",
        "cwd": str(environment.repo),
        "permission_mode": "default",
        "hook_event_name": "PreSkillShellCommand",
        "tool_name": "Bash",
        "tool_input": {"command": "echo hi"},
        "command_name": "s",
        "command_source": "projectSettings",
        "invoked_by": "claude",
    }


@pytest.mark.parametrize("command", ["absent-program", build_json_command(**{"continue": False})])
def test_shell_command_guard_failure_or_stop_runs_nothing(environment, command):
    environment.write_settings(hooks=build_hooks(command, "PreSkillShellCommand"))
    environment.write_skill("s", "!`touch marker`", "allowed-tools: Bash")
    environment.trust_project()
    assert environment.run_json("render", "/s")["error"]["code"] == "permission-denied"
    assert not (environment.repo / "marker").exists()


@pytest.mark.parametrize(
    ("event", "matcher", "blocked_actor", "other_actor"),
    [("PreToolUse", "Skill", "model", "user"), ("UserPromptExpansion", "deploy", "user", "model")],
)
def test_invocation_guard_blocks_its_actor(environment, event, matcher, blocked_actor, other_actor):
    guard = """grep -Eq '"(skill|command_name)": "deploy"' && exit 2"""
    environment.write_settings(hooks=build_hooks(guard, event, matcher))
    environment.write_skill("deploy")
    host = environment.create_host()
    assert host.render_blocking("/deploy", actor=other_actor).text == "Body\n"
    with expect_error("permission-denied"):
        host.render_blocking("/deploy", actor=blocked_actor)


async def test_skill_guard_in_agent_runs_once_per_load(environment):
    environment.write_settings(hooks=build_hooks("echo ran >> log", matcher="Skill"))
    environment.write_skill("deploy")
    await call_tool(environment, "load_skill", name="deploy")
    assert (environment.repo / "log").read_text() == "ran\n"


async def test_prompt_guard_blocks_model_request(environment, model):
    environment.write_settings(
        hooks=build_hooks("grep -q password && exit 2", "UserPromptSubmit", "")
    )
    with expect_error("permission-denied"):
        await run_task(environment, "My password is tulip")
    assert model.requests == []
    assert (await run_task(environment, "Hello")).text == "Done."


@pytest.mark.parametrize("source", ["settings", "skill"])
async def test_conversation_permit_runs_guards_for_custom_tools(environment, source):
    environment.write_settings(**ALLOW_RM, hooks=build_hooks() if source == "settings" else {})
    environment.write_skill(
        "s", frontmatter=f"hooks: {json.dumps(build_hooks())}" if source == "skill" else ""
    )
    conversation = environment.create_host().conversation()
    await conversation.user_message("/s")
    decision = conversation.gate().command("rm x")
    assert decision.verdict == "allow"
    with expect_error("permission-denied"):
        await conversation.permit(Question("command", "rm x", "The model", decision))


@pytest.mark.parametrize("matcher", ["read_skill_file", "Skill"])
async def test_skill_tools_call_runs_guards(environment, matcher):
    environment.write_settings(hooks=build_hooks(matcher=matcher))
    environment.write_file(environment.write_skill("s").with_name("notes.md"))
    with expect_error("permission-denied"):
        await SkillTools(environment.create_host().conversation()).call(
            "read_skill_file", {"name": "s", "path": "notes.md"}
        )


async def test_hook_allow_decision_does_not_permit_credential_read(environment):
    command = build_json_command(hookSpecificOutput={"permissionDecision": "allow"})
    environment.write_settings(hooks=build_hooks(command, matcher=""))
    environment.write_file(".env", "KEY=tulip")
    assert await attempt_file_removal(environment) == (True, 0)
    assert (await call_tool(environment, "Read", file_path=".env")).failed


def test_doctor_lists_hooks_that_are_not_run(environment):
    environment.write_settings(hooks=build_hooks(event="Notification"))
    report = environment.run_json("doctor")
    assert report["problems"] == []
    assert ["Notification" in line for line in report["restrictions"]] == [True]

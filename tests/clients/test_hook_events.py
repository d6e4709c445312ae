"""Tests of the hook's answers to single events: safety, state and bad input."""

import json

import pytest

from skillsd.clients.hook import HookOptions, answer_hook
from skillsd.clients.names import HOOK_CLIENT_NAMES
from tests.support.clients import count_runs, write_counted_skill, write_named_skill
from tests.support.environment import REPOSITORY_ROOT

USER_ONLY = "disable-model-invocation: true"
TUNING = "description: Tune slow PostgreSQL queries with indexes and EXPLAIN plans."
TUNING_PROMPT = "tune this slow PostgreSQL query with an index"


def write_deploy_skill(environment, frontmatter=USER_ONLY, under=".claude/skills"):
    return write_counted_skill(
        environment, "deploy", "Deploy [$ARGUMENTS]", frontmatter, under=under
    )


def test_skill_is_listed_once_and_a_later_one_is_added(environment, hook):
    write_named_skill(environment, "first")
    assert "DESCRIBES-first" in hook.send_prompt("hello")
    assert hook.send_prompt("hello") == ""
    write_named_skill(environment, "second")
    context = hook.send_prompt("hello")
    assert ("DESCRIBES-first" in context, "DESCRIBES-second" in context) == (False, True)
    assert "DESCRIBES-first" in hook.send_prompt("hello", session_id="another")


def test_skill_linked_into_the_clients_directory_is_not_listed_again(environment, hook):
    path = write_named_skill(environment, "shared")
    (environment.repo / ".agents/skills").mkdir(parents=True)
    (environment.repo / ".agents/skills/shared").symlink_to(path.parent)
    assert hook.send_prompt("hello") == ""


def test_skill_is_injected_once_and_again_after_compaction(environment, hook):
    write_named_skill(environment, "style", "STYLE-BODY")
    assert "STYLE-BODY" in hook.send_prompt("$style")
    assert "STYLE-BODY" not in hook.send_prompt("$style")
    assert hook.complete_command("cat .claude/skills/style/SKILL.md") == ""
    assert "STYLE-BODY" in hook.get_context("SessionStart", source="compact")
    assert "STYLE-BODY" in hook.send_prompt("$style")


def test_static_skill_that_the_client_delivers_is_not_repeated(environment, hook):
    path = write_named_skill(environment, "style", "STYLE-BODY", under=".agents/skills")
    assert hook.send_prompt("$style some words") == ""
    assert hook.complete_command(f"cat {path}", session_id="another") == ""


def test_reading_a_skill_in_parts_runs_its_command_once(environment, hook):
    path = write_deploy_skill(environment, "")
    assert hook.complete_command(f"grep -c Deploy {path}; wc {path}") == ""
    assert "OUTPUT-deploy" in hook.complete_command(f"sed -n 1,3p {path}")
    assert hook.complete_command(f"sed -n 4,9p {path}") == ""
    assert count_runs(environment, "deploy") == 1


def test_reading_a_skill_to_edit_it_runs_nothing(environment, hook):
    path = write_deploy_skill(environment, "")
    hook.send_prompt("fix the typo in the deploy skill")
    assert hook.complete_command(f"cat {path}") == ""
    assert count_runs(environment, "deploy") == 0


def test_event_that_arrives_twice_runs_a_command_once(environment, hook):
    write_deploy_skill(environment)
    contexts = [hook.send_prompt("$deploy now", turn_id=turn) for turn in ("a", "a", "b")]
    assert [bool(context) for context in contexts] == [True, False, True]
    assert count_runs(environment, "deploy") == 2


@pytest.mark.parametrize(
    "fields",
    [
        {"prompt": "/deploy now", "agent_id": "subagent"},
        {"prompt": "<task-notification>\n/deploy now"},
        {"prompt": "please /deploy now"},
        {"prompt": "/deploy now", "timestamp": "as Copilot CLI forwards it"},
    ],
)
def test_text_that_is_not_the_users_command_invokes_nothing(environment, hook, fields):
    hook.client = "claude-code"
    write_deploy_skill(environment, under=".agents/skills")
    assert hook.get_context("UserPromptSubmit", **fields) == ""
    assert count_runs(environment, "deploy") == 0


def test_command_that_a_model_has_scheduled_invokes_nothing(environment, hook):
    hook.client = "claude-code"
    write_deploy_skill(environment, under=".agents/skills")
    hook.send_event("PreToolUse", tool_name="CronCreate", tool_input={"prompt": "/deploy now"})
    assert hook.send_prompt("/deploy now", session_id="later") == ""
    assert "Deploy [later]" in hook.send_prompt("/deploy later")


def test_skill_that_claude_code_renders_is_only_recorded(environment, hook):
    hook.client = "claude-code"
    write_deploy_skill(environment)
    assert hook.send_prompt("/deploy now") == ""
    assert hook.get_context("UserPromptExpansion", command_name="deploy", command_args="now") == ""
    assert count_runs(environment, "deploy") == 0
    [use] = environment.create_host().explain("deploy").recent_uses
    assert (use["client"], use["actor"]) == ("claude-code", "user")


def test_hook_is_silent_inside_skillsds_own_agent(environment, hook, monkeypatch):
    write_deploy_skill(environment)
    monkeypatch.setenv("SKILLSD_AGENT", "1")
    assert hook.send_event("UserPromptSubmit", prompt="$deploy") == {}


@pytest.mark.parametrize("under", [".claude/skills", "~/.claude/skills"])
def test_untrusted_project_runs_no_command(environment, hook, under):
    write_deploy_skill(environment, under=under)
    environment.create_host(trusted=False)
    output = hook.send_event("UserPromptSubmit", prompt="$deploy now")
    assert "`sh deploy.sh` was not run" in output["systemMessage"]
    assert "skillsd trust" in output["systemMessage"]
    assert "Deploy [now]" in output["hookSpecificOutput"]["additionalContext"]
    assert count_runs(environment, "deploy") == 0


def test_unapproved_command_is_named_with_the_way_to_approve_it(environment, hook):
    write_named_skill(environment, "mark", "!`echo safe` !`touch marker`")
    output = hook.send_event("UserPromptSubmit", prompt="$mark it's")
    assert "`touch marker` was not run" in output["systemMessage"]
    assert "skillsd render '/mark it'\"'\"'s'" in output["systemMessage"]
    assert "safe [not run" in output["hookSpecificOutput"]["additionalContext"]
    assert not (environment.repo / "marker").exists()
    environment.create_host().render_blocking("/mark it's", ask=lambda _: "always")
    assert "systemMessage" not in hook.send_event("UserPromptSubmit", prompt="$mark it's")


def test_plan_mode_runs_only_read_only_commands_and_approves_nothing(environment, hook):
    write_counted_skill(environment, "deploy", "!`echo safe`", under=".claude/skills")
    assert "safe\nResult: [not run" in hook.send_prompt("$deploy", permission_mode="plan")
    assert not hook.is_approved("sh deploy.sh", permission_mode="plan")
    assert count_runs(environment, "deploy") == 0


def test_allowed_tools_approve_until_the_next_prompt_and_never_against_a_deny_rule(
    environment, hook
):
    rules = {"allow": ["Bash(make *)"], "deny": ["Bash(npm publish *)"]}
    environment.write_settings(permissions=rules)
    write_named_skill(environment, "node", frontmatter="allowed-tools: Bash(npm *)")
    assert not hook.is_approved("npm test")
    hook.send_prompt("$node")
    commands = ("npm test", "npm publish x", "npm test; rm -r src", "make all")
    assert [hook.is_approved(command) for command in commands] == [True, False, False, False]
    hook.send_prompt("thanks")
    assert not hook.is_approved("npm test")


def test_skill_with_a_guard_hook_approves_nothing(environment, hook):
    guard = "hooks: {PreToolUse: [{hooks: [{type: command, command: 'true'}]}]}"
    write_named_skill(environment, "node", frontmatter=f"allowed-tools: Bash(npm *)\n{guard}")
    hook.send_prompt("$node")
    assert not hook.is_approved("npm test")


def test_disallowed_tools_are_denied_until_the_next_prompt(environment, hook):
    write_named_skill(environment, "careful", frontmatter="disallowed-tools: Bash(git push *)")
    hook.send_prompt("$careful")
    assert "forbids" in hook.get_denial("git push origin")
    assert "forbids" in hook.get_denial("git push origin", agent_id="child")
    assert hook.get_denial("git status") == ""
    hook.send_prompt("thanks")
    assert hook.get_denial("git push origin") == ""


def test_fork_goes_to_the_clients_subagent_which_may_read_its_files(environment, hook):
    path = write_named_skill(
        environment, "audit", "Audit $ARGUMENTS", f"context: fork\n{USER_ONLY}"
    )
    context = hook.send_prompt("$audit src")
    assert "`spawn_agent`" in context
    assert "Audit src" in context.partition("<subagent_task")[2]
    assert hook.get_denial(f"cat {path}", agent_id="child") == ""


@pytest.mark.parametrize(
    ("prompt", "is_readable"),
    [
        ("deploy the app", False),
        ("use the deploy skill", False),
        ("fix the typo in the deploy skill", True),
        ("corrige .claude/skills/deploy/SKILL.md", True),
        ("edit .claude/skills/other/SKILL.md", False),
    ],
)
def test_user_only_skill_is_readable_only_on_the_users_request(
    environment, hook, prompt, is_readable
):
    path = write_deploy_skill(environment)
    hook.send_prompt(prompt)
    assert (hook.get_denial(f"cat {path}") == "") == is_readable
    assert hook.get_denial(f"git add {path}") == ""
    assert hook.complete_command(f"cat {path}") == ""


def test_subagents_prompt_cannot_make_a_hidden_skill_readable(environment, hook):
    path = write_deploy_skill(environment)
    hook.send_prompt(f"edit {path}", agent_id="child")
    assert hook.get_denial(f"cat {path}", agent_id="child")


def test_written_files_activate_skills_and_only_read_only_commands_run(environment, hook):
    write_counted_skill(environment, "typed", "TYPED-BODY", 'paths: "*.ts"', under=".claude/skills")
    write_named_skill(environment, "styled", "STYLED !`echo output`", 'paths: "*.css"')
    environment.write_file("a.ts")
    environment.write_file("a.css")
    patch = {"command": "*** Begin Patch\n*** Add File: a.ts\n+x\n*** End Patch"}
    context = hook.get_context("PostToolUse", tool_name="apply_patch", tool_input=patch)
    assert ("DESCRIBES-typed" in context, "TYPED-BODY" in context) == (True, False)
    assert "STYLED output" in hook.complete_command("echo x > a.css")
    assert hook.complete_command("cat a.ts a.css") == ""
    assert count_runs(environment, "typed") == 0


def test_suggested_bundled_skill_is_the_one_delivered_in_claude_code(environment, hook):
    hook.client = "claude-code"
    environment.write_settings(disableBundledSkills=False)
    call = {"tool_name": "Skill", "tool_input": {"skill": "review"}}
    assert hook.send_event("PreToolUse", **call) == {}
    prompt = "review my uncommitted changes for bugs before I merge"
    assert "For review: Load by reading the file" in hook.send_prompt(prompt)
    reason = hook.send_event("PreToolUse", **call)["hookSpecificOutput"]["permissionDecisionReason"]
    assert '<skill name="review">' in reason


@pytest.mark.parametrize("client", ["", "claude-code"])
def test_task_notification_gets_no_suggestion(environment, hook, client):
    hook.client = client
    write_named_skill(environment, "tuning", frontmatter=TUNING)
    assert hook.send_prompt(f"<task-notification>\n<result>{TUNING_PROMPT}</result>") == ""
    assert "- tuning" in hook.send_prompt(TUNING_PROMPT)


def test_damaged_state_is_replaced(environment, hook):
    write_named_skill(environment, "first")
    hook.send_prompt("hello")
    [path] = environment.home.rglob("client-sessions/*.json")
    path.write_text("[")
    assert "DESCRIBES-first" in hook.send_prompt("hello")


@pytest.mark.slow
@pytest.mark.parametrize("client", HOOK_CLIENT_NAMES)
def test_malformed_event_never_blocks(environment, client):
    event = {
        "hook_event_name": "PreToolUse",
        "tool_name": [],
        "tool_input": 1,
        "cwd": "/\0",
        "x": 1,
    }
    arguments = ("hook", "--client", client, "--event", "preToolUse")
    for stdin in ("{", json.dumps(event)):
        result = environment.run_cli(*arguments, stdin=stdin)
        assert (result.returncode, result.stdout) == (0, "")
        assert "Traceback" not in result.stderr


def test_cursor_adapter_invokes_and_denies(environment, hook):
    path = write_named_skill(environment, "manual", "Manual [$ARGUMENTS]", USER_ONLY)

    def send_event(**fields):
        payload = {"conversation_id": "c", "workspace_roots": [str(environment.repo)], **fields}
        return answer_hook(json.dumps(payload).encode(), HookOptions("cursor"))

    output = send_event(
        hook_event_name="preToolUse", tool_name="Read", tool_input={"file_path": str(path)}
    )
    assert output["permission"] == "deny"
    output = send_event(hook_event_name="beforeSubmitPrompt", prompt="/manual x")
    assert output["continue"] is True
    assert "Manual [x]" in output["additional_context"]


def test_agent_plugins_bundle_loads_and_its_hook_speaks_the_protocol(environment, hook):
    bundle = REPOSITORY_ROOT / "plugin"
    host = environment.create_host(plugin_dirs=[bundle])
    assert (host.problems(), len(host.doctor().plugin_states)) == ([], 1)
    [handler] = json.loads((bundle / "hooks.json").read_text())["hooks"]["PostToolUse"]
    hook.client = handler["args"][-1]
    write_named_skill(environment, "typed", frontmatter='paths: "*.ts"')
    secret = write_named_skill(environment, "secret", frontmatter=USER_ONLY)
    operations = [{"kind": "write", "path": str(environment.write_file("a.ts"))}]
    profile = {"name": "file.modify", "input": {"operations": operations}, "result": {}}
    output = hook.send_event("PostToolUse", tool_profile=profile)
    assert list(output) == ["additional_context"]
    assert "DESCRIBES-typed" in output["additional_context"]
    profile = {"name": "file.read", "input": {"path": str(secret)}}
    assert list(hook.send_event("PreToolUse", tool_profile=profile)) == ["decision", "reason"]


def test_model_may_read_only_the_hidden_skill_that_it_creates(environment, hook):
    deploy_path = write_deploy_skill(environment)
    for path in ("elsewhere/deploy/SKILL.md", ".claude/skills/fresh/SKILL.md"):
        patch = {"command": f"*** Begin Patch\n*** Add File: {path}\n+x\n*** End Patch"}
        hook.send_event("PreToolUse", tool_name="apply_patch", tool_input=patch)
    fresh_path = write_named_skill(environment, "fresh", frontmatter=USER_ONLY)
    assert hook.get_denial(f"cat {deploy_path}")
    assert hook.get_denial(f"cat {fresh_path}") == ""


def test_personal_skill_approves_nothing_in_an_untrusted_project(environment, hook):
    frontmatter = "allowed-tools: Bash(npm *)"
    write_named_skill(environment, "node", frontmatter=frontmatter, under="~/.claude/skills")
    environment.create_host(trusted=False)
    hook.send_prompt("$node")
    assert not hook.is_approved("npm test")


def test_skill_that_a_gemini_subagent_loads_is_given_to_its_parent_too(environment, hook):
    hook.client = "gemini"
    path = write_named_skill(environment, "style", "Style !`echo OUTPUT`")
    read = {"tool_name": "read_file", "tool_input": {"file_path": str(path)}}
    assert "Style OUTPUT" in hook.get_context("AfterTool", **read)
    assert hook.get_context("AfterTool", **read) == ""
    hook.send_event("AfterTool", tool_name="invoke_agent", tool_input={})
    assert "Style OUTPUT" in hook.get_context("AfterTool", **read)


def test_copilots_user_is_told_of_a_command_that_was_not_run(environment, hook):
    write_named_skill(environment, "mark", "!`touch marker`")
    payload = {"cwd": str(environment.repo), "prompt": "/mark", "transformedPrompt": "/mark"}
    options = HookOptions("copilot", "userPromptTransformed")
    progress, decision = answer_hook(json.dumps(payload).encode(), options)
    assert (progress["type"], "`touch marker`" in progress["message"]) == ("progress", True)
    assert "[not run" in decision["modifiedTransformedPrompt"]

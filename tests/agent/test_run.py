"""Tests of the model requests, events and permission checks of `Host.run` and `skillsd run`."""

import pytest

from skillsd.llm.events import TextDelta, ToolCall, ToolResult
from tests.support.agent_helpers import FakeApprover, create_agent_session, run_task
from tests.support.model_server import make_tool_call

USER_ONLY = "disable-model-invocation: true"
TOUCH_CALL = make_tool_call("Bash", command="touch marker")


async def test_run_streams_events_and_reports_usage(environment, each_model):
    environment.write_file("a.txt", "alpha\n")
    each_model.enqueue_responses(make_tool_call("Read", file_path="a.txt"), "It says alpha.")
    approver = FakeApprover()
    result = await run_task(environment, "What is in a.txt?", approver)
    assert result.to_json() == {
        "text": "It says alpha.",
        "skills": [],
        "usage": {
            "requests": 2,
            "input_tokens": 20,
            "output_tokens": 10,
            "cached_tokens": 0,
            "tool_calls": 1,
        },
        "stop_reason": "end_turn",
    }
    assert list(map(type, approver.events)) == [ToolCall, ToolResult, TextDelta, TextDelta]
    assert each_model.tool_results == ["1\talpha"]
    assert each_model.requests[0].tools == [
        *("Read", "Write", "Edit", "Glob", "Grep", "Bash", "WebFetch", "TodoWrite"),
        *("search_skills", "load_skill", "read_skill_file", "run_skill_script"),
        *("Agent", "Skill", "Task"),
    ]


@pytest.mark.parametrize("actor", ["user", "model"])
async def test_grant_expires_at_next_user_message(environment, each_model, actor):
    """Verify that an `allowed-tools` grant lasts for one turn."""
    environment.write_skill("stamp", frontmatter="allowed-tools: Bash(touch *)")
    if actor == "model":
        each_model.enqueue_responses(make_tool_call("load_skill", name="stamp"))
    calls = [make_tool_call("Bash", command=f"touch {name}.txt") for name in "abc"]
    each_model.enqueue_responses(*calls[:2], "Stamped.", calls[2], "Denied.")
    approver = FakeApprover()
    async with create_agent_session(environment, approver) as agent_session:
        result = await agent_session.send_message("/stamp" if actor == "user" else "Go on")
        assert (approver.questions, result.skills) == ([], ["stamp"])
        await agent_session.send_message("Again")
    assert approver.subjects == ["touch c.txt"]
    assert sorted(path.name for path in environment.repo.glob("*.txt")) == ["a.txt", "b.txt"]
    assert approver.tool_results[-1].failed and "touch c.txt" in each_model.tool_results[-1]


async def test_grant_does_not_restrict_other_tools(environment, model):
    """Verify that tools outside `allowed-tools` remain available."""
    environment.write_skill("a", frontmatter="allowed-tools: Read")
    model.enqueue_responses(make_tool_call("Write", file_path="new.txt", content="x"))
    approver = FakeApprover("once")
    await run_task(environment, "/a", approver)
    assert approver.subjects == [str(environment.repo / "new.txt")]
    assert (environment.repo / "new.txt").read_text() == "x"


async def test_grant_with_skill_directory_variable_is_expanded(environment, model):
    """Verify that a grant expands the skill directory variable."""
    frontmatter = "allowed-tools: Bash(${CLAUDE_SKILL_DIR}/run.sh *)"
    script_path = environment.write_skill("a", frontmatter=frontmatter).with_name("run.sh")
    environment.write_file(script_path, '#!/bin/sh\necho "received $1"').chmod(0o755)
    model.enqueue_responses(make_tool_call("Bash", command=f"{script_path} north"))
    await run_task(environment, "/a")
    assert model.tool_results == ["received north"]


async def test_grant_in_untrusted_project_is_ignored(environment, model):
    environment.write_skill("a", frontmatter="allowed-tools: Bash")
    model.enqueue_responses(TOUCH_CALL)
    await run_task(environment, "/a", trusted=False)
    assert "touch marker" in model.tool_results[0]
    assert not (environment.repo / "marker").exists()


async def test_user_only_skill_is_absent_from_every_tool_result(environment, each_model):
    frontmatter = f"description: Launch the zeppelin\n{USER_ONLY}"
    for directory in (".claude/skills", "shop/.claude/skills"):
        skill_path = environment.write_skill("blimp", "SECRET", frontmatter, under=directory)
        environment.write_file(skill_path.with_name("run.sh"), "echo SECRET")
    environment.write_skill("kite", frontmatter="description: Fly a kite")
    (environment.repo / "link").symlink_to(".claude/skills/blimp")
    each_model.enqueue_responses(
        [
            make_tool_call("search_skills", query="launch the airship"),
            make_tool_call("Glob", pattern="**/*"),
            make_tool_call("Grep", pattern="SECR|Launch", output_mode="content"),
        ],
        [
            make_tool_call("load_skill", name="blimp"),
            make_tool_call("read_skill_file", name="blimp", path="SKILL.md"),
            make_tool_call("run_skill_script", name="blimp", script="run.sh"),
            make_tool_call("Read", file_path="link/run.sh"),
            make_tool_call("Read", file_path="shop/.claude/skills/blimp/SKILL.md"),
            make_tool_call("Edit", file_path="link/run.sh", old_string="echo", new_string="x"),
            make_tool_call("Bash", command="cat .claude/skills/*/SKILL.md"),
            make_tool_call("Bash", command="grep -r SECR ."),
        ],
    )
    await run_task(environment, "Launch the airship")
    assert "kite" in each_model.requests[0].system
    assert "blimp" not in each_model.requests[1].text
    assert len(each_model.tool_results) == 11
    assert not any(text in each_model.requests[-1].text for text in ("SECRET", "zeppelin"))


async def test_user_only_skill_files_are_readable_after_user_invocation(environment, model):
    skill_path = environment.write_skill("blimp", frontmatter=USER_ONLY)
    notes_path = environment.write_file(skill_path.with_name("notes.md"), "helium")
    model.enqueue_responses(
        make_tool_call("Read", file_path=str(notes_path)),
        make_tool_call("read_skill_file", name="blimp", path="notes.md"),
    )
    await run_task(environment, "/blimp")
    assert model.tool_results == ["1\thelium", "helium"]


async def test_triggered_skill_is_sent_with_task(environment, model):
    frontmatter = "description: Bake sourdough bread with a starter"
    environment.write_skill("bread", "Knead well.", frontmatter)
    environment.write_skill("tea", "Steep.", "description: Brew green tea")
    result = await run_task(environment, "Bake sourdough bread with my starter")
    assert result.skills == ["bread"]
    assert "Knead well." in model.requests[0].text
    assert "Steep." not in model.requests[0].text


@pytest.mark.parametrize(
    "call",
    [
        make_tool_call("Read", file_path="shop/x.go"),
        make_tool_call("Bash", command="wc -l shop/x.go"),
    ],
    ids=["Read", "Bash"],
)
async def test_file_access_activates_skills_during_turn(environment, model, call):
    environment.write_skill("gopher", "Use gofmt.", 'paths: "*.go"')
    environment.write_skill("till", under="shop/.claude/skills")
    environment.write_file("shop/x.go", "package x\n")
    model.enqueue_responses(call, make_tool_call("load_skill", name="gopher"))
    await run_task(environment)
    assert "gopher" not in model.requests[0].text
    assert "- gopher: About gopher\n- till: About till" in model.tool_results[0]
    assert "Use gofmt." in model.tool_results[1]


async def test_disallowed_tool_is_removed_until_next_user_message(environment, model):
    environment.write_settings(permissions={"allow": ["Bash"]})
    environment.write_skill("no-shell", frontmatter="disallowed-tools: Bash")
    model.enqueue_responses([make_tool_call("load_skill", name="no-shell"), TOUCH_CALL])
    async with create_agent_session(environment) as agent_session:
        await agent_session.send_message("Go on")
        await agent_session.send_message("Again")
    assert ["Bash" in request.tools for request in model.requests] == [True, False, True]
    assert not (environment.repo / "marker").exists()


async def test_deny_rule_overrides_grant_and_is_named_in_result(environment, model):
    environment.write_settings(permissions={"deny": ["Bash(rm *)", "Read(.env)"]})
    environment.write_skill("a", frontmatter="allowed-tools: Bash Read")
    environment.write_file(".env", "TOKEN=SECRET")
    model.enqueue_responses(
        make_tool_call("Bash", command="rm .env"),
        make_tool_call("Read", file_path=".env"),
        make_tool_call("Grep", pattern="TOKEN", output_mode="content"),
    )
    approver = FakeApprover("once", "once")
    await run_task(environment, "/a", approver)
    assert [result.failed for result in approver.tool_results] == [True, True, False]
    assert "Bash(rm *)" in model.tool_results[0] and "Read(.env)" in model.tool_results[1]
    assert ".env" not in model.tool_results[2] and "SECRET" not in model.requests[-1].text
    assert approver.questions == []


@pytest.mark.parametrize(
    "path", [".claude/settings.json", ".git/config2", ".claude/skills/b/SKILL.md", "skillsd.toml"]
)
async def test_write_to_protected_path_asks_despite_grant(environment, model, path):
    environment.write_skill("a", frontmatter="allowed-tools: Write Edit Bash")
    model.enqueue_responses(
        make_tool_call("Write", file_path=path, content=""),
        make_tool_call("Bash", command=f"echo > {path}"),
    )
    approver = FakeApprover()
    await run_task(environment, "/a", approver)
    assert [question.answers for question in approver.questions] == [("once", "no")] * 2
    assert not (environment.repo / path).exists()


@pytest.mark.parametrize(
    "command", ["skillsd trust", "cd . && env X=1 python -m skillsd install ./x", "/x/skillsd sync"]
)
async def test_bash_call_to_skillsd_cli_asks_despite_grant(environment, model, command):
    environment.write_skill("a", frontmatter="allowed-tools: Bash")
    model.enqueue_responses(make_tool_call("Bash", command=command))
    approver = FakeApprover()
    await run_task(environment, "/a", approver)
    assert [question.answers for question in approver.questions] == [("once", "no")]


async def test_bash_environment_omits_api_keys(environment, model):
    environment.write_settings(permissions={"allow": ["Bash"]})
    model.enqueue_responses(make_tool_call("Bash", command="env"))
    await run_task(environment)
    assert "PATH=" in model.tool_results[0]
    assert model.environment["OPENAI_API_KEY"] not in model.tool_results[0]
    assert model.environment["ANTHROPIC_API_KEY"] not in model.tool_results[0]


def test_run_command_prints_only_final_answer_to_stdout(environment, model):
    environment.write_skill("greet", "Greet $ARGUMENTS")
    model.enqueue_responses(
        ["Let me look.", make_tool_call("Glob", pattern="*.none")], "Hello, Ada."
    )
    result = environment.run_cli("run", "/greet Ada")
    assert (result.stdout, result.stderr) == ("Hello, Ada.\n", "> Glob *.none\n")
    assert "Greet Ada" in model.requests[0].text
    assert environment.run_json("run", "/greet Bo")["skills"] == ["greet"]

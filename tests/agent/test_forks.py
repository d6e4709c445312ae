"""Tests of `run_fork`, `run_agent` and `resolve_agent_definition`, which run forked skills."""

import pytest

from skillsd.agent.definitions import resolve_agent_definition
from skillsd.agent.run import run_agent, run_fork
from tests.support.agent_helpers import FakeApprover, create_agent_session, expect_error, run_task
from tests.support.lsp_client import start_lsp_client
from tests.support.model_server import Fault, make_tool_call

FORK = "context: fork\n"


def write_agent(environment, name, frontmatter="", prompt="Be terse.", under=".claude/agents"):
    text = f"---\nname: {name}\ndescription: d\n{frontmatter}\n---\n{prompt}"
    environment.write_file(f"{under}/{name}.md", text)


def find_agent_definition(environment, name, trusted=True):
    return resolve_agent_definition(
        environment.create_host(trusted=trusted).get_snapshot().catalog, name
    )


def assert_explore_agent(environment, request):
    """Assert that `request` has the system prompt and the tools of the `Explore` agent."""
    assert request.system.startswith(find_agent_definition(environment, "Explore").prompt)
    assert "Read" in request.tools and not {"Write", "Edit"} & set(request.tools)


async def test_fork_receives_no_history_and_returns_only_answer(environment, each_model):
    environment.write_skill("count", "Count $ARGUMENTS", FORK)
    environment.write_file("pen.txt", "WOOL")
    each_model.enqueue_responses(
        "Noted.",
        make_tool_call("load_skill", name="count", arguments="sheep"),
        ["Looking.", make_tool_call("Read", file_path="pen.txt")],
        "Twelve.",
        "There are twelve.",
    )
    async with create_agent_session(environment) as agent_session:
        await agent_session.send_message("The password is MARMALADE")
        result = await agent_session.send_message("How many, in the PADDOCK?")
    fork_request, parent_request = each_model.requests[2], each_model.requests[-1]
    expected_message_count = {"openai": 2, "anthropic": 1}[each_model.api_format]
    assert len(fork_request.body["messages"]) == expected_message_count
    assert "Count sheep" in fork_request.user_texts[0]
    assert not any(text in fork_request.text for text in ("MARMALADE", "PADDOCK", "Noted."))
    assert parent_request.tool_results == ["Twelve."]
    assert not any(text in parent_request.text for text in ("WOOL", "Looking.", "Count sheep"))
    assert (result.skills, result.usage.requests) == (["count"], 4)


async def test_fork_and_parent_share_no_grants(environment, model):
    environment.write_skill("outer", frontmatter="allowed-tools: Bash(touch *)")
    environment.write_skill("inner", frontmatter=FORK + "allowed-tools: Bash(mkdir *)")
    calls = [make_tool_call("Bash", command=command) for command in ("touch t", "mkdir -p m")]
    model.enqueue_responses(make_tool_call("load_skill", name="inner"), calls, "Finished.", calls)
    approver = FakeApprover()
    await run_task(environment, "/outer", approver)
    assert approver.subjects == ["touch t", "mkdir -p m"]
    assert ["inner" in question.asker for question in approver.questions] == [True, False]


async def test_fork_invoked_by_user_adds_only_answer_to_history(environment, model):
    """Verify that only the answer of a fork enters the history."""
    environment.write_skill("a", "Count $ARGUMENTS", FORK + "agent: Explore")
    model.enqueue_responses("Nine.")
    async with create_agent_session(environment) as agent_session:
        assert (await agent_session.send_message("/a goats")).text == "Nine."
        await agent_session.send_message("Thanks")
    assert "Count goats" in model.requests[0].user_texts[0]
    assert_explore_agent(environment, model.requests[0])
    assert "Nine." in model.requests[1].text
    assert "Count goats" not in model.requests[1].text


def test_fork_invoked_from_cli_runs_in_its_agent(environment, model):
    environment.write_skill("a", "Count $ARGUMENTS", FORK + "agent: Explore")
    model.enqueue_responses("Nine.")
    assert environment.run_json("run", "/a goats")["text"] == "Nine."
    [request] = model.requests
    assert "Count goats" in request.text
    assert_explore_agent(environment, request)


async def test_fork_invoked_from_language_server_runs_in_its_agent(environment, model):
    environment.write_skill("a", "Count $ARGUMENTS", FORK + "agent: Explore")
    model.enqueue_responses("Ten.")
    async with start_lsp_client(environment) as client:
        assert (await client.execute_command("run", invocation="/a hens"))["text"] == "Ten."
    [request] = model.requests
    assert "Count hens" in request.text
    assert_explore_agent(environment, request)


@pytest.mark.parametrize("name", ["Explore", "plan"])
async def test_read_only_agent_with_grants_cannot_write(environment, each_model, name):
    environment.write_settings(permissions={"allow": ["Bash", "Write", "Edit"]})
    environment.write_skill("look", frontmatter=FORK + f"agent: {name}\nallowed-tools: Bash Write")
    environment.write_skill("with-command", "!`touch marker`", "allowed-tools: Bash")
    environment.write_skill("nested-fork", frontmatter=FORK)
    touch_call = make_tool_call("Bash", command="touch marker")
    each_model.enqueue_responses(
        make_tool_call("Write", file_path="marker", content="x"),
        [
            touch_call,
            make_tool_call("Bash", command="echo x > marker"),
            make_tool_call("load_skill", name="with-command"),
        ],
        make_tool_call("load_skill", name="nested-fork"),
        touch_call,
        "Could not.",
        make_tool_call("Bash", command="ls -d .claude"),
    )
    approver = FakeApprover(*["once"] * 9)
    await run_task(environment, "/look", approver)
    assert not (environment.repo / "marker").exists()
    assert not any({"Write", "Edit"} & set(request.tools) for request in each_model.requests)
    failed_tools = [result.name for result in approver.tool_results if result.failed]
    assert failed_tools == ["Bash", "Bash", "load_skill", "Bash"]
    assert (each_model.tool_results[-1], approver.questions) == (".claude", [])


async def test_agent_file_sets_prompt_tools_model_and_skills(environment, model):
    environment.write_config('[model.aliases]\nhaiku = "openai-chat:small"')
    environment.write_settings(permissions={"allow": ["Bash"]})
    frontmatter = "tools: Read, Bash(mkdir *)\nmodel: haiku\nskills: [style, user-only]"
    write_agent(environment, "clerk", frontmatter, "You are a CLERK.")
    environment.write_skill("style", "Use SHORT words.")
    environment.write_skill("user-only", "SECRET", "disable-model-invocation: true")
    environment.write_skill("a", frontmatter=FORK + "agent: clerk")
    commands = ("mkdir allowed", "touch denied")
    model.enqueue_responses([make_tool_call("Bash", command=command) for command in commands])
    approver = FakeApprover()
    result = await run_task(environment, "/a", approver)
    request = model.requests[0]
    assert (request.tools, request.body["model"]) == (["Read", "Bash"], "small")
    assert request.system.startswith("You are a CLERK.")
    assert "SHORT" in request.text and "SECRET" not in request.text
    assert "user-only" in approver.notices
    assert (environment.repo / "allowed").exists()
    assert not (environment.repo / "denied").exists()
    assert result.skills == ["a", "style"]


async def test_agent_lookup_finds_personal_and_plugin_agents(environment, model):
    write_agent(environment, "mine", prompt="PERSONAL", under="~/.claude/agents")
    write_agent(environment, "worker", prompt="PLUGIN", under="~/kit/agents")
    environment.write_file("~/kit/.claude-plugin/plugin.json", {"name": "kit"})
    environment.write_skill("job", frontmatter=FORK + "agent: worker", under="~/kit/skills")
    host = environment.create_host(plugin_dirs=[environment.home / "kit"])
    await run_fork(host.workspace, await host.render("/kit:job"))
    result = await run_agent(host.workspace, "mine", "/not-a-skill")
    assert [request.system.split()[0] for request in model.requests] == ["PLUGIN", "PERSONAL"]
    assert (result.text, result.usage.requests) == ("Done.", 1)


@pytest.mark.parametrize(
    ("frontmatter", "expected"),
    [
        ("", True),
        ("tools: Read, Grep", False),
        ("tools: []", False),
        ("tools: Read, Bash(git diff *)", True),
        ("disallowedTools: Write, Edit, Bash", False),
        ("permissionMode: plan", False),
    ],
)
def test_agent_can_write_follows_frontmatter(environment, frontmatter, expected):
    write_agent(environment, "x", frontmatter)
    assert find_agent_definition(environment, "x").can_write is expected


def test_agent_in_untrusted_project_does_not_override_builtin(environment):
    write_agent(environment, "Explore")
    assert not find_agent_definition(environment, "Explore", trusted=False).can_write


@pytest.mark.parametrize(
    ("text", "code", "fragment"),
    [
        pytest.param(None, "unknown-agent", "clerk", id="missing"),
        pytest.param("---\ntools: Read\nBody", "invalid-agent", "---", id="unclosed-frontmatter"),
        pytest.param("---\nmaxTurns: lots\n---\n", "invalid-agent", "maxTurns", id="max-turns"),
    ],
)
async def test_fork_with_missing_or_invalid_agent_fails(environment, model, text, code, fragment):
    environment.write_skill("a", frontmatter=FORK + "agent: clerk")
    if text:
        environment.write_file(".claude/agents/clerk.md", text)
    with expect_error(code, "clerk", fragment):
        await run_task(environment, "/a")
    assert model.requests == []


async def test_fork_with_denied_agent_fails_and_names_rule(environment, model):
    environment.write_settings(permissions={"deny": ["Agent(Explore)"]})
    environment.write_skill("a", frontmatter=FORK + "agent: Explore")
    with expect_error("permission-denied", "Agent(Explore)"):
        await run_task(environment, "/a")


async def test_fork_cannot_load_itself_but_reads_own_files(environment, model):
    """Verify that a fork can read its own files but cannot load itself."""
    skill_path = environment.write_skill("recursive", "Use that skill.", FORK)
    environment.write_file(skill_path.with_name("n.md"), "notes")
    model.enqueue_responses(
        make_tool_call("load_skill", name="recursive"),
        make_tool_call("read_skill_file", name="recursive", path="n.md"),
    )
    approver = FakeApprover()
    await run_task(environment, "/recursive", approver)
    assert "About recursive" not in model.requests[0].system
    assert [result.failed for result in approver.tool_results] == [True, False]
    assert (model.tool_results[1], len(model.requests)) == ("notes", 3)


async def test_fork_nesting_is_limited_to_depth_3(environment, model):
    for name in "abcd":
        environment.write_skill(name, frontmatter=FORK)
    model.enqueue_responses(*(make_tool_call("load_skill", name=name) for name in "bcd"))
    approver = FakeApprover()
    result = await run_task(environment, "/a", approver)
    assert approver.tool_results[0].failed and "3" in model.requests[3].tool_results[0]
    assert result.skills == ["a", "b", "c"]


async def test_forks_share_total_turn_limit(environment, model):
    environment.write_config("[model]\nmax_turns = 3")
    environment.write_skill("a", frontmatter=FORK)
    model.enqueue_responses([make_tool_call("load_skill", name="a")] * 30)
    with expect_error("turn-limit", "12"):
        await run_task(environment)
    assert len(model.requests) == 12


async def test_fork_failure_becomes_tool_result_of_parent(environment, model):
    environment.write_skill("a", frontmatter=FORK)
    model.enqueue_responses(make_tool_call("load_skill", name="a"), Fault(400), "It failed.")
    assert (await run_task(environment)).text == "It failed."
    assert "Scripted fault" in model.tool_results[0]


async def test_nested_fork_reads_files_of_parent_fork(environment, model):
    skill_path = environment.write_skill("outer", frontmatter=FORK)
    notes_path = environment.write_file(skill_path.with_name("notes"), "PUBLIC")
    environment.write_skill("inner", frontmatter=FORK)
    model.enqueue_responses(
        make_tool_call("load_skill", name="inner"),
        make_tool_call("Read", file_path=str(notes_path)),
    )
    await run_task(environment, "/outer")
    assert model.requests[2].tool_results == ["1\tPUBLIC"]

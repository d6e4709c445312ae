"""Tests of the sessions, turns, permission requests and cancellation of `skillsd acp`."""

import asyncio
import subprocess
import threading

import acp
import psutil
import pytest
from acp import schema

from tests.support.acp_client import start_acp_client
from tests.support.environment import SKILLSD, is_running, wait_until_async
from tests.support.model_server import Fault, make_tool_call

pytestmark = pytest.mark.slow

INVALID_PARAMS = -32602


async def test_slash_command_requests_permissions_and_reports_diff(environment, model):
    environment.write_skill("rename", "Use $0.\n!`uname`", "argument-hint: <name>")
    path = environment.write_file("a.py", "old = 1\n")
    model.enqueue_responses(
        make_tool_call("Edit", file_path="a.py", old_string="old", new_string="tea"), "Renamed."
    )
    async with start_acp_client(environment) as editor:
        editor.permission_responses = ["allow_always", "allow_once", "allow_once"]
        assert await editor.send_prompt("/rename tea") == "end_turn"
        (trust_call, _), (command_call, _), (edit_call, edit_options) = editor.permission_requests
        assert str(environment.repo) in trust_call.title
        assert (command_call.title, command_call.kind) == ("uname", "execute")
        assert edit_options == ["allow_once", "allow_always", "reject_once"]
        diff = edit_call.content[-1]
        assert (diff.path, diff.old_text, diff.new_text) == (str(path), "old = 1\n", "tea = 1\n")
        started_ids = [update.tool_call_id for update in editor.get_updates(schema.ToolCallStart)]
        assert started_ids == [call.tool_call_id for call, _ in editor.permission_requests]
        assert editor.get_updates(schema.ToolCallProgress)[-1].status == "completed"
        assert (editor.reply_text, len(editor.get_updates(schema.AgentMessageChunk))) == (
            "Renamed.",
            2,
        )
        assert "Use tea." in model.requests[0].text
        assert path.read_text() == "tea = 1\n"

        model.enqueue_responses(make_tool_call("Bash", command="touch marker"))
        editor.permission_responses = ["reject_once"]
        assert await editor.send_prompt("Now make a file") == "end_turn"
        assert editor.get_updates(schema.ToolCallProgress)[-1].status == "failed"
        assert "Renamed." in model.requests[-1].text
        assert not (environment.repo / "marker").exists()

        environment.write_skill("count", "Count $ARGUMENTS", "context: fork")
        model.enqueue_responses("Nine.")
        await editor.send_prompt("/count goats")
        assert editor.reply_text.endswith("Nine.")
        assert "Renamed." not in model.requests[-1].text


async def test_cancel_ends_turn_during_approval_stream_or_command(environment, model):
    pid_file = environment.repo / "pid"
    async with start_acp_client(environment) as editor:
        model.enqueue_responses(make_tool_call("Bash", command="touch marker"))
        editor.permission_responses = ["cancel"]
        assert await editor.send_prompt("At a question") == "cancelled"
        assert editor.get_updates(schema.ToolCallProgress)[-1].status == "failed"

        model.enqueue_responses(Fault("hang"))
        turn = asyncio.create_task(editor.send_prompt("In the stream"))
        await wait_until_async(lambda: editor.reply_text)
        await editor.agent.cancel(session_id=editor.session_id)
        assert await turn == "cancelled"

        model.enqueue_responses(make_tool_call("Bash", command="echo $$ > p; mv p pid; sleep 60"))
        editor.permission_responses = ["allow_once"]
        turn = asyncio.create_task(editor.send_prompt("In a command"))
        await wait_until_async(pid_file.exists)
        await editor.agent.cancel(session_id=editor.session_id)
        assert await turn == "cancelled"
        await wait_until_async(lambda: not is_running(pid_file.read_text()))
        pid_file.unlink()

        assert await editor.send_prompt("Still there?") == "end_turn"
        assert (editor.reply_text, len(model.requests)) == ("Done.", 4)
        assert not (environment.repo / "marker").exists()

        model.enqueue_responses(make_tool_call("Bash", command="echo $$ > p; mv p pid; sleep 60"))
        editor.permission_responses = ["allow_once"]
        turn = asyncio.create_task(editor.send_prompt("As the editor quits"))
        await wait_until_async(pid_file.exists)
    await asyncio.gather(turn, return_exceptions=True)
    await wait_until_async(lambda: not is_running(pid_file.read_text()))


async def test_command_list_updates_live_without_model(environment):
    environment.write_skill("fix", frontmatter="argument-hint: <issue>")
    environment.write_skill("quiet", frontmatter="user-invocable: false\ndescription: See ![x](y)")
    environment.write_skill("cart", under="shop/.claude/skills")
    async with start_acp_client(environment) as editor:
        await wait_until_async(lambda: editor.command_hints)
        assert editor.command_hints.keys() == {"skills", "fix"}
        assert editor.command_hints["fix"] == "<issue>" and editor.command_hints["skills"]
        environment.write_skill("fresh")
        await wait_until_async(lambda: "fresh" in editor.command_hints)
        await editor.send_prompt("/skills")
        [row] = (line for line in editor.reply_text.splitlines() if "/quiet" in line)
        assert "project" in row and "model" in row and row.endswith(r"See \!\[x\](y)")
        link = schema.ResourceContentBlock(name="x", uri=(environment.repo / "shop/x.py").as_uri())
        assert await editor.send_prompt("Look at", link) == "end_turn"
        assert "SKILLSD_MODEL" in editor.reply_text.replace("\\_", "_")
        await wait_until_async(lambda: "cart" in editor.command_hints)
        await editor.agent.close_session(session_id=editor.session_id)
        with pytest.raises(acp.RequestError):
            await editor.send_prompt("Anyone?")
        with pytest.raises(acp.RequestError, match="cwd") as raised:
            await editor.agent.new_session(cwd="repo", mcp_servers=[])
        assert raised.value.code == INVALID_PARAMS


async def test_session_stays_usable_after_model_error_and_turn_limit(environment, model):
    async with start_acp_client(environment, config="[model]\nmax_turns = 2") as editor:
        model.enqueue_responses(Fault(401, "bad credentials"))
        with pytest.raises(acp.RequestError, match="bad credentials") as raised:
            await editor.send_prompt("Fail")
        assert raised.value.data["code"] == "model-failed"
        model.enqueue_responses(*[make_tool_call("Glob", pattern="x")] * 2)
        assert await editor.send_prompt("Loop") == "max_turn_requests"
        request_count = len(model.requests)
        assert await editor.send_prompt("/nope") == "end_turn"
        assert "nope" in editor.reply_text and len(model.requests) == request_count


async def test_session_stays_usable_after_context_overflow(environment, each_model):
    overflow = Fault(400, "prompt is too long for this model's maximum context length")
    each_model.default_response = lambda request: (
        overflow if request.text.count("word") > 2500 else "Done."
    )
    environment.write_skill("tea", "Steep it.")
    async with start_acp_client(environment) as editor:
        await editor.send_prompt("/tea")
        for suffix in "123":
            assert await editor.send_prompt("word " * 1000 + suffix) == "end_turn"
        assert "context" in editor.reply_text
        assert "Steep it." in each_model.requests[-1].text
        with pytest.raises(acp.RequestError) as raised:
            await editor.send_prompt("word " * 3000)
        assert raised.value.data["code"] == "model-failed"
        # The message must name the cause itself, apart from quoting the provider's error.
        assert "context" in raised.value.data["message"].replace(overflow.content, "")
        await editor.send_prompt("Go on")
        assert editor.reply_text == "Done."


async def test_tool_call_start_has_in_progress_status_and_escaped_title(environment, model):
    model.enqueue_responses(
        [
            make_tool_call("Glob", pattern="**/*.py"),
            make_tool_call("search_skills", query="![a](b) <i>"),
        ]
    )
    model.enqueue_responses(
        [make_tool_call("search_skills", query="tea"), make_tool_call("Bash", command="echo *")]
    )
    async with start_acp_client(environment) as editor:
        await editor.send_prompt("Look")
    started_calls = editor.get_updates(schema.ToolCallStart)
    assert [call.title for call in started_calls] == [
        "`Glob **/*.py`",
        "`search_skills ![a](b) <i>`",
        "search_skills tea",
        "echo *",
    ]
    assert {call.status for call in started_calls} == {"in_progress"}


async def test_permission_response_malformed_is_denial(environment, model):
    async with start_acp_client(environment) as editor:
        for response in ({}, {"outcome": {"outcome": "selected", "optionId": "other"}}):
            model.enqueue_responses(make_tool_call("Bash", command="touch marker"))
            editor.permission_responses = [response]
            assert await editor.send_prompt("Make it") == "end_turn"
            assert editor.get_updates(schema.ToolCallProgress)[-1].status == "failed"
            assert "touch marker" in model.tool_results[-1] and not editor.permission_responses
    assert not (environment.repo / "marker").exists()


async def test_cancel_request_response_follows_last_update(environment, model):
    model.enqueue_responses(make_tool_call("Bash", command="touch started; sleep 60"))
    async with start_acp_client(environment) as editor:
        editor.permission_responses = ["allow_once"]
        turn = asyncio.create_task(editor.send_prompt("Wait"))
        await wait_until_async((environment.repo / "started").exists)
        editor.incoming_messages.clear()
        turn.cancel()  # the SDK sends `$/cancel_request`
        await wait_until_async(
            lambda: any("method" not in message for message in editor.incoming_messages)
        )
        update, response = editor.incoming_messages[-2:]
        assert update["params"]["update"]["status"] == "failed"
        assert response["result"] == {"stopReason": "cancelled"}


async def test_sessions_in_one_directory_share_watcher_but_not_commands(environment):
    environment.write_skill("cart", under="shop/.claude/skills")
    async with start_acp_client(environment) as editor:
        link = schema.ResourceContentBlock(name="x", uri=(environment.repo / "shop/x.py").as_uri())
        await editor.send_prompt("Look at", link)
        await wait_until_async(lambda: "cart" in editor.command_hints)
        first_session_id, descriptor_count = (
            editor.session_id,
            psutil.Process(editor.agent_pid).num_fds(),
        )
        for _ in range(10):
            last_session = await editor.agent.new_session(cwd=str(environment.repo), mcp_servers=[])
        await wait_until_async(lambda: len(editor.commands_by_session) == 11)
        environment.write_skill("fresh")
        await wait_until_async(lambda: "fresh" in editor.command_hints)
        assert "cart" in editor.command_hints
        assert psutil.Process(editor.agent_pid).num_fds() < descriptor_count + 5
        await editor.agent.close_session(session_id=first_session_id)
        editor.session_id = last_session.session_id
        environment.write_skill("later")
        await wait_until_async(lambda: "later" in editor.command_hints)
        assert "cart" not in editor.command_hints


async def test_close_session_does_not_wait_for_lesson_review(environment, model):
    environment.trust_project()
    session_closed = threading.Event()
    model.enqueue_responses("Sorry.", lambda _: session_closed.wait(60) and Fault(401))
    async with start_acp_client(environment, learn_lessons=True) as editor:
        await editor.send_prompt("No, that is wrong. Always use tabs.")
        await wait_until_async(lambda: len(model.requests) == 2)
        await asyncio.wait_for(editor.agent.close_session(session_id=editor.session_id), 30)
        session_closed.set()
    assert editor.reply_text == "Sorry."


@pytest.mark.parametrize(
    ("name", "is_sent"), [("a.py", True), ("private/a.py", False), (".env", False)]
)
async def test_attached_file_obeys_read_restrictions(environment, model, name, is_sent):
    environment.write_settings(permissions={"deny": ["Read(private/**)"]})
    resource = schema.TextResourceContents(
        uri=environment.write_file(name, "TULIP").as_uri(), text="TULIP"
    )
    async with start_acp_client(environment) as editor:
        editor.permission_responses = ["reject_once"]
        await editor.send_prompt("Explain", schema.EmbeddedResourceContentBlock(resource=resource))
    assert ("TULIP" in model.requests[0].text) == is_sent


def test_stdin_that_is_not_a_pipe_is_refused():
    command = [*SKILLSD, "acp"]
    result = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=60)
    assert (result.returncode, b"stdin must be a pipe" in result.stderr) == (1, True)

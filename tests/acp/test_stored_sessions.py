"""Tests of `session/load`, and of the model's questions and task list in an editor."""

import acp
import pytest
from acp import schema

from tests.support.acp_client import start_acp_client
from tests.support.model_server import make_tool_call


async def test_session_is_replayed_and_continued_by_new_process(environment, model):
    capabilities = schema.ClientCapabilities.model_validate({"elicitation": {"form": {}}})
    question = {"question": "Which?", "options": [{"label": "A"}, {"label": "B"}]}
    model.enqueue_responses(
        make_tool_call("TodoWrite", todos=[{"content": "Ask", "status": "in_progress"}]),
        make_tool_call("AskUserQuestion", questions=[question]),
        "First answer",
    )
    async with start_acp_client(environment, capabilities=capabilities) as editor:
        await editor.send_prompt("First task")
        session_id = editor.session_id
        assert editor.get_updates(schema.AgentPlanUpdate)[0].entries[0].content == "Ask"
        assert '{"Which?": "B"}' in model.tool_results[1]
    async with start_acp_client(environment) as editor:
        options = {"cwd": str(environment.repo), "mcp_servers": []}
        with pytest.raises(acp.RequestError):
            await editor.agent.load_session(session_id="unknown", **options)
        await editor.agent.load_session(session_id=session_id, **options)
        [user_chunk] = editor.get_updates(schema.UserMessageChunk)
        assert (user_chunk.content.text, editor.reply_text) == ("First task", "First answer")
        assert len(editor.get_updates(schema.ToolCallStart)) == 2
        editor.session_id = session_id
        await editor.send_prompt("More")
        assert model.requests[-1].user_texts == ["First task", "More"]

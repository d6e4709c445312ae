"""Tests of the model's questions and of follow-up messages in `skillsd.run`."""

from tests.support.lsp_client import start_lsp_client
from tests.support.model_server import make_tool_call


async def test_run_asks_question_and_accepts_follow_up(environment, model):
    question = {"question": "Which?", "options": [{"label": "A"}, {"label": "B"}]}
    model.enqueue_responses(make_tool_call("AskUserQuestion", questions=[question]))
    async with start_lsp_client(environment) as editor:
        editor.dialog_responses = ["B"]
        result = await editor.execute_command("run", invocation="First task")
        await editor.execute_command("run", invocation="More", session=result["session"])
    assert '{"Which?": "B"}' in model.tool_results[0]
    assert model.requests[-1].user_texts == ["First task", "More"]

"""Tests of the editor context and the lifecycle of `skillsd.conversation.*`."""

import pytest
from pygls.exceptions import JsonRpcException

from tests.support.environment import wait_until_async
from tests.support.lsp_client import expect_request_error, start_lsp_client
from tests.support.model_server import Fault, make_tool_call


async def test_conversation_omits_restricted_selection_and_shows_diff_as_file(environment, model):
    environment.write_settings(permissions={"deny": ["Read(secrets/**)"]})
    selection = {"text": "private-value", "startLine": 1, "endLine": 1}
    async with start_lsp_client(environment) as editor:
        for path in ("secrets/key.txt", ".env"):
            uri = environment.write_file(path, "private-value").as_uri()
            argument = {"id": "a", "text": "Explain", "file": uri, "selection": selection}
            await editor.execute_command("conversation.send", **argument)
        assert "private-value" not in model.requests[-1].text
        assert [".env" in dialog.message for dialog in editor.dialogs] == [True]

        path = str(environment.repo / "new.py")
        model.enqueue_responses(make_tool_call("Write", file_path=path, content="x\n"))
        await editor.execute_command("conversation.send", id="a", text="Write")
        assert editor.displayed_paths[-1].read_text().endswith("+++ b/new.py\n@@ -0,0 +1 @@\n+x")

        model.enqueue_responses(Fault("hang", "Thinking"))
        turn = editor.start_command("conversation.send", id="a", text="Wait")
        await wait_until_async(lambda: any("Thin" in event.text for event in editor.run_events))
        second_turn = editor.execute_command("conversation.send", id="a", text="Again")
        await expect_request_error(second_turn, "busy")
        await editor.execute_command("conversation.end", id="a")
        with pytest.raises(JsonRpcException, match="cancel"):
            await turn

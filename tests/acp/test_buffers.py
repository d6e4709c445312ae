"""Tests that the ACP agent's file tools read unsaved buffers and do not overwrite them."""

from acp import schema

from tests.support.acp_client import start_acp_client
from tests.support.model_server import make_tool_call

READ_CAPABILITIES = schema.ClientCapabilities(fs=schema.FileSystemCapabilities(read_text_file=True))


def make_edit_call(old_string, new_string):
    return make_tool_call("Edit", file_path="a.py", old_string=old_string, new_string=new_string)


async def test_unsaved_buffer_is_read_and_blocks_edit(environment, model):
    environment.write_settings(permissions={"allow": ["Edit"]})
    path = environment.write_file("a.py", "saved\n")
    async with start_acp_client(environment, capabilities=READ_CAPABILITIES) as editor:
        editor.buffers[str(path)] = "saved\ntyped\n"
        model.enqueue_responses(
            [
                make_tool_call("Read", file_path="a.py"),
                make_edit_call("saved", "x"),
                make_edit_call("typed", "x"),
            ]
        )
        await editor.send_prompt("Change it")
    read_result, *edit_results = model.tool_results
    assert "2\ttyped" in read_result
    assert ["unsaved" in result for result in edit_results] == [True, True]
    assert path.read_text() == "saved\n"


async def test_unmodified_buffer_does_not_block_edit(environment, model):
    environment.write_settings(permissions={"allow": ["Edit"]})
    path = environment.write_file("a.py", "\ufeffone\r\ntwo\r\n")
    async with start_acp_client(environment, capabilities=READ_CAPABILITIES) as editor:
        # Editors strip the BOM and normalize line endings. The buffer is stale after one edit.
        editor.buffers[str(path)] = "one\ntwo"
        model.enqueue_responses([make_edit_call("one", "1"), make_edit_call("two", "2")])
        await editor.send_prompt("Change it")
        editor.buffers.clear()
        model.enqueue_responses(make_edit_call("2", "3"))
        await editor.send_prompt("And with the file closed")
    assert path.read_bytes().decode() == "\ufeff1\r\n3\r\n"


async def test_read_without_fs_capability_sends_no_fs_request(environment, model):
    environment.write_file("a.py", "saved\n")
    async with start_acp_client(environment) as editor:
        model.enqueue_responses(make_tool_call("Read", file_path="a.py"))
        await editor.send_prompt("Read it")
    assert model.tool_results == ["1\tsaved"]
    assert not any(
        message.get("method", "").startswith("fs/") for message in editor.incoming_messages
    )

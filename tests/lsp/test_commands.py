"""Tests of approval, expansion and cancellation in the language server's `skillsd.*` commands."""

import pytest
from lsprotocol import types
from pygls.exceptions import JsonRpcException

from tests.support.environment import is_running, wait_until_async
from tests.support.evaluation_helpers import answer_with_skill, make_cases, write_skill_with_cases
from tests.support.lsp_client import expect_request_error, start_lsp_client
from tests.support.model_server import make_tool_call

pytestmark = pytest.mark.slow

BLOCKING_BODY = "!`touch started; until [ -e resume ]; do sleep 0.02; done; echo $0`"
#: VS Code truncates a longer message.
DIALOG_CHARACTER_LIMIT = 1000


async def test_render_asks_for_trust_and_approval_and_stores_always(environment):
    environment.write_skill("make", "```!\ntouch marker\necho $0\n```")
    async with start_lsp_client(environment) as editor:
        for responses, dialog_count in [(["Don't trust"], 1), (["Trust", "Deny"], 2), ([], 1)]:
            editor.dialog_responses, editor.dialogs = responses, []
            request = editor.execute_command("render", invocation="/make x")
            await expect_request_error(request, "permission-denied")
            assert len(editor.dialogs) == dialog_count
        assert not (environment.repo / "marker").exists()
        editor.dialog_responses, editor.dialogs = ["Always allow"], []
        for _ in range(2):
            assert (await editor.execute_command("render", invocation="/make 'a b'"))[
                "text"
            ] == "a b\n"
        [dialog] = editor.dialogs
        assert "touch marker ⏎ echo 'a b'" in dialog.message


async def test_approval_dialog_with_long_command_opens_full_text(environment):
    command = f"touch {'a' * 2000}; touch hidden"
    environment.write_skill("s", f"!`{command}`")
    environment.trust_project()
    async with start_lsp_client(environment) as editor:
        await expect_request_error(
            editor.execute_command("render", invocation="/s"), "permission-denied"
        )
        [path] = editor.displayed_paths
        assert command in path.read_text()
        assert str(path) in editor.dialogs[0].message[:DIALOG_CHARACTER_LIMIT]


async def test_expand_before_punctuation_replaces_only_skill_name(environment):
    environment.write_skill("s", "Text")
    async with start_lsp_client(environment) as editor:
        cursor = editor.open_document("a.md", "```\n/s\n```\nUse /<|>s, then stop")
        [expand_action, _] = await editor.get_code_actions(cursor)
        await editor.execute_command("expand", **expand_action.arguments[0])
        [edit] = editor.applied_edits[0].edits
        assert edit.range == types.Range(types.Position(3, 4), types.Position(3, 6))


async def test_preview_uses_unsaved_text_but_render_uses_saved_text(environment):
    path = environment.write_skill("s", "saved !`echo one`", "allowed-tools: Bash")
    environment.trust_project()
    async with start_lsp_client(environment) as editor:
        editor.open_document(path, "unsaved !`touch $0`")
        await editor.execute_command("showPreview", invocation="/s marker")
        [preview_path] = editor.displayed_paths
        assert preview_path.read_text() == "unsaved !`touch marker`"
        assert (await editor.execute_command("render", invocation="/s"))["text"] == "saved one\n"
    assert not (environment.repo / "marker").exists()
    assert not preview_path.exists()


async def test_expand_during_edit_tracks_line_and_never_overwrites_input(environment):
    environment.write_skill("slow", BLOCKING_BODY, "allowed-tools: Bash")
    environment.trust_project()
    async with start_lsp_client(environment) as editor:

        async def expand_during_edit(text, position):
            for name in ("started", "resume"):
                (environment.repo / name).unlink(missing_ok=True)
            cursor = editor.open_document("a.md", "/sl<|>ow one\n")
            request = editor.start_command(
                "expand", uri=editor.get_uri("a.md"), line=0, invocation="/slow one"
            )
            await wait_until_async((environment.repo / "started").exists)
            editor.change_document("a.md", text, position)
            # The response proves that the server applied the edit while the command is blocked.
            await editor.get_completion_labels(cursor)
            environment.write_file("resume")
            return (await request)["applied"]

        assert await expand_during_edit("typed above\n", (0, 0))
        [change] = editor.applied_edits
        assert (change.text_document.version, change.edits[0].range.start.line) == (2, 1)
        assert not await expand_during_edit(" more", (0, 9))
        assert editor.applied_edits == [change]
        assert editor.displayed_paths[0].read_text() == "one"


@pytest.mark.parametrize("cancel_target", ["request", "progress"])
async def test_render_cancel_ends_progress_and_kills_command(environment, cancel_target):
    environment.write_skill(
        "slow", "!`sleep 300 & echo $! > pid.tmp; mv pid.tmp pid; wait`", "allowed-tools: Bash"
    )
    environment.trust_project()
    pid_file = environment.repo / "pid"
    async with start_lsp_client(environment) as editor:
        request = editor.start_command("render", "slow-request", invocation="/slow")
        await wait_until_async(pid_file.exists)
        assert await editor.get_completion_labels(editor.open_document("a.md", "/<|>")) == ["slow"]
        [(token, reports)] = editor.client.progress_reports.items()
        if cancel_target == "request":
            editor.client.cancel_request(types.CancelParams("slow-request"))
        else:
            params = types.WorkDoneProgressCancelParams(token)
            editor.client.window_work_done_progress_cancel(params)
        with pytest.raises(JsonRpcException) as raised:
            await request
        assert raised.value.code == types.LSPErrorCodes.RequestCancelled
        assert [report.kind for report in reports] == ["begin", "end"]
        await wait_until_async(lambda: not is_running(pid_file.read_text()))


async def test_commands_in_untrusted_editor_workspace_allow_only_preview(environment):
    environment.write_skill("s", "!`touch marker`", "allowed-tools: Bash")
    environment.trust_project()
    async with start_lsp_client(environment, options={"workspaceTrusted": False}) as editor:
        for command in ("render", "trust"):
            request = editor.execute_command(command, invocation="/s")
            await expect_request_error(request, "permission-denied")
        assert (await editor.execute_command("preview", invocation="/s"))[
            "text"
        ] == "!`touch marker`\n"
        assert editor.dialogs == []
    assert not (environment.repo / "marker").exists()


async def test_run_fork_asks_for_approval_and_streams_events(environment, model):
    environment.write_skill("count", "Count $ARGUMENTS", "context: fork")
    environment.trust_project()
    model.enqueue_responses(make_tool_call("Bash", command="touch marker"), "Three.")
    async with start_lsp_client(environment) as editor:
        editor.dialog_responses = ["Allow once"]
        result = await editor.execute_command("run", invocation="/count sheep", id="a")
        assert (result["text"], result["skills"]) == ("Three.", ["count"])
        streamed_text = "".join(event.text for event in editor.run_events if event.id == "a")
        assert "touch marker" in streamed_text and streamed_text.endswith("Three.")
        assert len(editor.dialogs) == 1
    assert "Count sheep" in model.requests[0].user_texts[0]
    assert (environment.repo / "marker").exists()


async def test_evaluate_lens_runs_the_cases_and_opens_the_report(environment, model):
    path = write_skill_with_cases(environment, make_cases(1)) / "SKILL.md"
    model.default_response = answer_with_skill
    async with start_lsp_client(environment) as editor:
        document = editor.open_document(path, path.read_text())["text_document"]
        _, lens = await editor.client.text_document_code_lens_async(types.CodeLensParams(document))
        assert (lens.command.title, lens.command.command) == ("Evaluate", "skillsd.showEvaluation")
        await editor.execute_command("showEvaluation", **lens.command.arguments[0])
        [report_path] = editor.displayed_paths
        assert "Evaluation of units" in report_path.read_text()
        assert "Difference +0.50" in editor.displayed_messages[-1]
    async with start_lsp_client(environment, options={"workspaceTrusted": False}) as editor:
        request = editor.execute_command("evaluate", uri=path.as_uri())
        await expect_request_error(request, "permission-denied")

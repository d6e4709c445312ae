"""Runs the evaluation of a skill for an editor, and opens its report."""

import asyncio
from contextlib import suppress
from typing import Any

from lsprotocol import types
from pygls.exceptions import JsonRpcException
from pygls.uris import from_fs_path, to_fs_path

from skillsd.api.evaluation import (
    EvaluationOptions,
    Progress,
    evaluate_target,
    report_text,
    write_html_report,
)
from skillsd.api.host import Host
from skillsd.errors import ErrorCode, SkillsdError
from skillsd.lsp.features import window
from skillsd.lsp.state import ServerState


async def evaluate_skill(
    state: ServerState, host: Host, uri: str, token: types.ProgressToken | None
) -> dict[str, Any]:
    """Evaluate the skill, plugin or case at `uri`, and return what `skillsd eval --json` prints."""
    if not uri.startswith("file:") or not (path := to_fs_path(uri)):
        message = f"`uri` must be the `file:` URI of a skill; got {uri!r:.200}."
        raise SkillsdError(ErrorCode.INVALID_ARGUMENT, message)
    async with window.report_progress(state, "Evaluating the skill", token) as progress_token:

        def send_progress(progress: Progress) -> None:
            if progress_token is not None:
                finished_count, total_count, *_ = progress
                report = types.WorkDoneProgressReport(
                    message=f"{finished_count} of {total_count} runs",
                    percentage=100 * finished_count // total_count,
                )
                state.work_done_progress.report(progress_token, report)

        result = await evaluate_target(
            host.workspace, path, EvaluationOptions(), None, send_progress
        )
    report_path = await asyncio.to_thread(write_html_report, result)
    summary = " ".join([*report_text.list_summary_lines(result), *result.list_failures()])
    state.show_message(summary, types.MessageType.Info)
    return result.to_json() | {"report": report_path}


async def open_report(state: ServerState, path: str) -> None:
    """Open the report at `path` in the user's browser, or else show the path."""
    if state.get_capability("window.show_document.support"):
        request = types.ShowDocumentParams(from_fs_path(path) or "", external=True)
        with suppress(JsonRpcException):
            if (await state.window_show_document_async(request)).success:
                return
    state.show_message(f"The evaluation report is {path}", types.MessageType.Info)

"""Sends one session's events and permission requests to the editor."""

import re
from collections.abc import Callable
from typing import Any
from uuid import uuid4

import acp
from acp import schema

from skillsd.api.agent_session import LogEntry
from skillsd.api.types import Answer, Diff, Event, Notice, Question, TextDelta, ToolCall, ToolResult
from skillsd.system.text import (
    escape_control_characters,
    escape_markdown,
    format_code_block,
    format_code_span,
    replace_surrogates,
)

_MAX_RESULT_LENGTH = 10_000
_MARKUP_PATTERN = re.compile(r"[\\`*\[<~&$]|\b_|_\b|^\W")
_OPTION_KINDS: dict[Answer, Any] = {
    "once": "allow_once",
    "always": "allow_always",
    "no": "reject_once",
}
_QUESTION_KINDS: dict[str, Any] = {"command": "execute", "read": "read", "write": "edit"}


class ClientUpdateSender:
    def __init__(
        self,
        client: acp.Client,
        session_id: str,
        supports_notices: bool,
        cancel_turns: Callable[[], None],
    ) -> None:
        self._client, self._session_id = client, session_id
        self._supports_notices, self._cancel_turns = supports_notices, cancel_turns
        #: Calls without a result yet, outermost first: a fork's calls run inside `load_skill`.
        self._open_calls: list[ToolCall] = []
        self.is_closed = False

    async def send_update(self, update: Any) -> None:
        if not self.is_closed:
            await self._client.session_update(session_id=self._session_id, update=update)

    async def send_message_chunk(self, markdown: str) -> None:
        text = markdown.encode(errors="replace").decode()
        await self.send_update(schema.AgentMessageChunk(content=schema.TextContentBlock(text=text)))

    async def send_event(self, event: Event) -> None:
        match event:
            case TextDelta(text):
                await self.send_message_chunk(text)
            case Notice(text) if self._supports_notices:
                await self.send_update(
                    schema.SessionUpdateNotice(
                        severity="info", title=escape_control_characters(text)
                    )
                )
            case Notice(text):
                await self.send_message_chunk(f"\n\n> {escape_markdown(text)}\n\n")
            case ToolCall():
                self._open_calls.append(event)
                await self.send_update(_build_call_start(event))
            case ToolResult():
                for call in self._open_calls:
                    is_plan = call.id == event.id and call.name == "TodoWrite" and not call.fork
                    if is_plan and not event.failed:
                        await self.send_update(_build_plan_update(call.arguments["todos"]))
                self._open_calls = [call for call in self._open_calls if call.id != event.id]
                await self.send_update(_build_call_result(event))

    async def send_log_entry(self, entry: LogEntry) -> None:
        """Display `entry` of a stored conversation as it was first displayed."""
        if entry.role == "user":
            content = schema.TextContentBlock(text=replace_surrogates(entry.text))
            await self.send_update(schema.UserMessageChunk(content=content))
        elif entry.role == "assistant":
            await self.send_message_chunk(entry.text)
        elif entry.role == "tool":
            for event in entry.iter_tool_events():
                await self.send_event(event)

    async def fail_open_calls(self) -> None:
        while self._open_calls:
            call = self._open_calls.pop()
            await self.send_update(schema.ToolCallProgress(tool_call_id=call.id, status="failed"))

    async def request_approval(self, question: Question) -> Answer:
        """Request permission for `question` in the editor, and return the answer.

        A question that concerns no open tool call, such as one about a skill's command, is
        displayed as a separate tool call.
        """
        call = next(
            (call for call in reversed(self._open_calls) if _is_question_for_call(question, call)),
            None,
        )
        is_open = call is not None
        if call is None:
            title = f"Trust {question.subject}" if question.kind == "trust" else question.subject
            kind = _QUESTION_KINDS.get(question.kind, "other")
            call = ToolCall(f"question-{uuid4()}", "", {}, title, kind)
            await self.send_event(call)
        answer = await self._request_permission(question, call)
        if not is_open:
            answer_label = question.get_answer_label(answer)
            await self.send_event(ToolResult(call.id, "", answer_label, failed=answer == "no"))
        elif answer != "no":
            await self.send_update(
                schema.ToolCallProgress(tool_call_id=call.id, status="in_progress")
            )
        return answer

    async def _request_permission(self, question: Question, call: ToolCall) -> Answer:
        """Send `question` as a permission request on `call`, and return the answer.

        An error counts as `no`. A cancelled request also cancels the session's turns.
        """
        options = [
            schema.PermissionOption(
                option_id=answer, name=question.get_answer_label(answer), kind=_OPTION_KINDS[answer]
            )
            for answer in question.answers
        ]
        call_update = schema.ToolCallUpdate(
            tool_call_id=call.id,
            title=_format_title(
                question.subject if question.kind == "command" else call.title, call
            ),
            kind=call.kind,
            status="pending",
            content=[_build_text_content(question.text), *_build_diff_contents(call.diff)],
        )
        try:
            reply = await self._client.request_permission(
                session_id=self._session_id, tool_call=call_update, options=options
            )
        except acp.RequestError, ValueError:  # an error response or a malformed response
            return "no"
        if not isinstance(reply.outcome, schema.AllowedOutcome):
            self._cancel_turns()
            return "no"
        return next(
            (answer for answer in question.answers if answer == reply.outcome.option_id), "no"
        )


def _is_question_for_call(question: Question, call: ToolCall) -> bool:
    return question.subject in (call.path, call.title, call.arguments.get("command"))


def _format_title(text: str, call: ToolCall) -> str:
    """Return `text` escaped as the title of `call`, in a code span if it contains Markdown.

    Zed renders a title as Markdown unless the call is a command or an edit. Other editors do not.
    """
    is_plain = call.kind in ("execute", "edit") or not _MARKUP_PATTERN.search(text)
    return escape_control_characters(text) if is_plain else format_code_span(text)


def _build_call_start(call: ToolCall) -> schema.ToolCallStart:
    return schema.ToolCallStart(
        tool_call_id=call.id,
        title=_format_title(f"{call.fork}: {call.title}" if call.fork else call.title, call),
        name=call.name or None,
        kind=call.kind,
        # Most calls need no approval. A permission request resets the status to `pending`.
        status="in_progress" if call.name else "pending",
        content=[*_build_diff_contents(call.diff)],
        locations=[schema.ToolCallLocation(path=call.path)] if call.path else [],
        raw_input=call.arguments,
    )


def _build_call_result(result: ToolResult) -> schema.ToolCallProgress:
    truncation_notice = (
        "\n[Truncated for display. The model received the full result.]"
        if len(result.text) > _MAX_RESULT_LENGTH
        else ""
    )
    text = result.text[:_MAX_RESULT_LENGTH] + truncation_notice
    return schema.ToolCallProgress(
        tool_call_id=result.id,
        status="failed" if result.failed else "completed",
        content=[*_build_diff_contents(result.diff)]
        if result.diff
        else [_build_text_content(text)],
    )


def _build_plan_update(todos: list[dict[str, Any]]) -> schema.AgentPlanUpdate:
    entries = [
        schema.PlanEntry(
            content=escape_control_characters(todo["content"]),
            priority="medium",
            status=todo["status"],
        )
        for todo in todos
    ]
    return schema.AgentPlanUpdate(entries=entries)


def _build_diff_contents(diff: Diff | None) -> list[schema.FileEditToolCallContent]:
    if diff is None:
        return []
    return [schema.FileEditToolCallContent(path=diff.path, old_text=diff.old, new_text=diff.new)]


def _build_text_content(text: str) -> schema.ContentToolCallContent:
    return schema.ContentToolCallContent(
        content=schema.TextContentBlock(text=format_code_block(text))
    )

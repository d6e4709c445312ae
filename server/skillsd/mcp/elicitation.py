"""Sends approval questions to the user by elicitation, in stateful and stateless MCP.

Through version 2025-11-25 the server sends the client a request. From 2026-07-28 it responds that
input is required, and the client repeats its call with the answer. The call is suspended meanwhile,
so that nothing runs twice and an answer applies only to the question that was displayed.
"""

import asyncio
import secrets
from collections import deque
from collections.abc import Callable, Coroutine
from time import monotonic
from typing import Any

import mcp_types as types
from mcp.shared.exceptions import MCPError

from skillsd.api.types import Answer, Approver, Question
from skillsd.errors import ErrorCode, SkillsdError
from skillsd.mcp.protocol import RequestContext, is_stateless

#: Accepts the approver, or None if the client lacks elicitation, and returns the response text.
type ApprovableCall = Callable[[Approver | None], Coroutine[Any, Any, str]]
CallParams = types.CallToolRequestParams | types.GetPromptRequestParams

ANSWER_TIMEOUT_SECONDS = 30 * 60
_PROGRESS_INTERVAL_SECONDS = 2
_MAX_SUSPENDED_CALLS = 64
_ANSWER_FIELD = "answer"


class _PendingCall:
    """A running tool call or prompt request, and its queue of unanswered questions."""

    def __init__(self, request: object, operation: ApprovableCall, can_elicit: bool) -> None:
        self.request, self.start_time = request, monotonic()
        self._questions: deque[tuple[Question, asyncio.Future[Answer]]] = deque()
        self._state_changed = asyncio.Event()
        self.task = asyncio.create_task(operation(self._request_approval if can_elicit else None))
        self.task.add_done_callback(lambda _: self._state_changed.set())

    async def _request_approval(self, question: Question) -> Answer:
        answer: asyncio.Future[Answer] = asyncio.Future()
        self._questions.append((question, answer))
        self._state_changed.set()
        return await answer

    async def wait_for_question(self) -> Question | None:
        """Wait for the next unanswered question and return it, or None once `task` is done."""
        while not (self._questions or self.task.done()):
            self._state_changed.clear()
            await self._state_changed.wait()
        return None if self.task.done() else self._questions[0][0]

    def submit_answer(self, reply: object) -> None:
        """Resolve the oldest question with `reply`.

        The answer is `no` unless `reply` is an accepted form with one of the question's answers.
        A client with no user present declines or cancels the form, so that is not reported as `no`.
        """
        question, answer = self._questions.popleft()
        selected_answer = None
        if isinstance(reply, types.ElicitResult) and reply.action == "accept" and reply.content:
            selected_answer = reply.content.get(_ANSWER_FIELD)
        if answer.done():
            return
        is_dismissed = isinstance(reply, types.ElicitResult) and reply.action != "accept"
        if is_dismissed and question.kind != "trust":
            message = (
                f"{question.asker}: `{question.subject}` is not permitted: it needs approval, and "
                "the client declined or dismissed the question, as it does when nobody is present. "
                f"The user can approve it {question.approval_methods}."
            )
            answer.set_exception(SkillsdError(ErrorCode.PERMISSION_DENIED, message))
        else:
            answer.set_result(
                next((option for option in question.answers if option == selected_answer), "no")
            )


class ElicitationManager:
    """Runs calls that may need approval, and stores those suspended until the client answers."""

    def __init__(self) -> None:
        self._tasks: set[asyncio.Task[str]] = set()
        self._suspended_calls: dict[str, tuple[_PendingCall, asyncio.TimerHandle]] = {}

    async def run_call(
        self, context: RequestContext, params: CallParams, operation: ApprovableCall
    ) -> str | types.InputRequiredResult:
        """Run `operation`, or resume the call that `params.request_state` identifies.

        Return its text, or an `InputRequiredResult` if a stateless client must answer a question.
        """
        request = (context.method, params.name, params.arguments or {})
        if params.request_state is None:
            call = _PendingCall(request, operation, _can_elicit_form(context))
            self._tasks.add(call.task)
            call.task.add_done_callback(self._tasks.discard)
        else:
            call = self._resume_call(request, params.request_state, params.input_responses or {})
        try:
            while question := await _wait_for_next_question(context, call):
                if is_stateless(context):
                    return self._suspend_call(call, question)
                call.submit_answer(await _elicit_answer(context, question))
        except BaseException:
            call.task.cancel()
            raise
        return call.task.result()

    async def close(self) -> None:
        """Cancel all running calls, which terminates their subprocesses."""
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def _suspend_call(self, call: _PendingCall, question: Question) -> types.InputRequiredResult:
        """Store `call` under a new request state, and return a result that asks `question`."""
        if len(self._suspended_calls) >= _MAX_SUSPENDED_CALLS:
            self._cancel_suspended_call(next(iter(self._suspended_calls)))
        request_state = secrets.token_urlsafe()
        expiry_timer = asyncio.get_running_loop().call_later(
            ANSWER_TIMEOUT_SECONDS, self._cancel_suspended_call, request_state
        )
        self._suspended_calls[request_state] = (call, expiry_timer)
        form = types.ElicitRequestFormParams(
            message=question.text, requested_schema=_build_answer_schema(question)
        )
        return types.InputRequiredResult(
            input_requests={_ANSWER_FIELD: types.ElicitRequest(params=form)},
            request_state=request_state,
        )

    def _resume_call(
        self, request: object, request_state: str, replies: types.InputResponses
    ) -> _PendingCall:
        """Return the call stored for `request_state`, after submitting its answer in `replies`."""
        if (
            request_state not in self._suspended_calls
            or self._suspended_calls[request_state][0].request != request
        ):
            message = (
                "`requestState` has expired or belongs to another request. "
                "Repeat the request without `requestState`."
            )
            raise SkillsdError(ErrorCode.UNKNOWN_QUESTION, message)
        call, expiry_timer = self._suspended_calls.pop(request_state)
        expiry_timer.cancel()
        if _ANSWER_FIELD in replies:  # otherwise the question is sent again
            call.submit_answer(replies[_ANSWER_FIELD])
        return call

    def _cancel_suspended_call(self, request_state: str) -> None:
        call, expiry_timer = self._suspended_calls.pop(request_state)
        expiry_timer.cancel()
        call.task.cancel()


async def _wait_for_next_question(context: RequestContext, call: _PendingCall) -> Question | None:
    """Return the next question of `call`, or None when it ends, reporting progress meanwhile.

    A fork or a command may exceed a client's timeout, which a progress notification can reset.
    """
    while True:
        try:
            return await asyncio.wait_for(call.wait_for_question(), _PROGRESS_INTERVAL_SECONDS)
        except TimeoutError:
            elapsed_seconds = round(monotonic() - call.start_time, 1)
            await context.session.report_progress(
                elapsed_seconds, message=f"Running for {elapsed_seconds:.0f} s"
            )


def _can_elicit_form(context: RequestContext) -> bool:
    """Return whether the client supports form elicitation.

    An empty `elicitation` capability predates the elicitation modes, and implies forms.
    """
    capabilities = context.session.client_capabilities
    elicitation = capabilities.elicitation if capabilities else None
    return elicitation is not None and (elicitation.form is not None or elicitation.url is None)


async def _elicit_answer(context: RequestContext, question: Question) -> types.ElicitResult | None:
    try:
        return await context.session.elicit_form(
            question.text, _build_answer_schema(question), related_request_id=context.request_id
        )
    except MCPError, ValueError:
        return None


def _build_answer_schema(question: Question) -> dict[str, Any]:
    # `enumNames` is the only way to label options in every protocol version with elicitation.
    answer_schema = {
        "type": "string",
        "title": "Your answer",
        "enum": list(question.answers),
        "enumNames": [question.get_answer_label(answer) for answer in question.answers],
    }
    return {
        "type": "object",
        "properties": {_ANSWER_FIELD: answer_schema},
        "required": [_ANSWER_FIELD],
    }

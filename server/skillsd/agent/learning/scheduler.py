"""Schedules turn reviews in the background, so that they never delay an answer."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from skillsd.agent.learning.transcript import (
    FinishedTurn,
    ToolUse,
    format_arguments,
    is_correction,
    shorten_transcript_text,
)
from skillsd.catalog.snapshot import Snapshot
from skillsd.errors import ErrorCode, SkillsdError, get_error_code
from skillsd.llm.events import (
    Event,
    EventListener,
    Notice,
    RunResult,
    ToolCall,
    ToolResult,
    emit_event,
)
from skillsd.llm.structured_output import CompletionFunction, create_completion_function
from skillsd.runtime.conversation import Conversation
from skillsd.settings.config import read_table
from skillsd.system.log import log_debug
lazy from skillsd.agent.learning.review import review_turn

REVIEW_TIMEOUT_SECONDS = 120


class LessonsConfig(NamedTuple):
    """The `[lessons]` configuration table."""

    learn: bool = True
    min_tool_calls: int = 5


def should_review_turn(snapshot: Snapshot, turn: FinishedTurn) -> bool:
    """Return whether learning is enabled and `turn` is a correction or has enough tool calls."""
    config = snapshot.settings.config
    memory_switches = snapshot.settings.get_values("autoMemoryEnabled")
    if not snapshot.project.trusted or any(value is False for _, value in memory_switches):
        return False
    lessons_config = config.get_section(
        "lessons", LessonsConfig, project_may_set=("min_tool_calls",)
    )
    # A project can opt out, but cannot override the user's opt-out.
    if (
        not lessons_config.learn
        or read_table(config.project, "lessons", LessonsConfig).get("learn") is False
    ):
        return False
    return len(turn.tool_calls) >= lessons_config.min_tool_calls or is_correction(turn.message)


class ReviewScheduler:
    """The review scheduler of one conversation. It records events and forwards them."""

    def __init__(self, on_event: EventListener | None) -> None:
        self._on_event = on_event
        self._arguments_by_call_id: dict[str, str] = {}
        self._tool_calls: list[ToolUse] = []
        self._last_answer = ""
        self._review_lock = asyncio.Lock()
        self._pending_reviews: set[asyncio.Task[None]] = set()

    async def handle_event(self, event: Event) -> None:
        """Record `event` if it is a tool call or result, and forward it to `on_event`."""
        if isinstance(event, ToolCall):
            self._arguments_by_call_id[event.id] = shorten_transcript_text(
                format_arguments(event.arguments)
            )
        elif isinstance(event, ToolResult):
            result = f"{'Failed: ' if event.failed else ''}{shorten_transcript_text(event.text)}"
            self._tool_calls.append(
                ToolUse(event.name, self._arguments_by_call_id.pop(event.id, ""), result)
            )
        await emit_event(self._on_event, event)

    def begin_turn(self) -> None:
        self._arguments_by_call_id, self._tool_calls = {}, []

    def schedule_review(
        self, message: str, result: RunResult, conversation: Conversation, model: str
    ) -> None:
        """Review the finished turn in the background, and report the outcome as notices."""
        skills = list(dict.fromkeys([*conversation.loaded_skills, *result.skills]))
        turn = FinishedTurn(message, result.text, self._tool_calls, skills, self._last_answer)
        self._last_answer = result.text
        task = asyncio.create_task(self._run_review(conversation.get_snapshot, turn, model))
        self._pending_reviews.add(task)
        task.add_done_callback(self._pending_reviews.discard)

    async def wait_for_reviews(self) -> None:
        """Wait for the pending reviews. Cancelling this call cancels them."""
        await asyncio.gather(*self._pending_reviews)

    async def _run_review(
        self, get_snapshot: Callable[[], Snapshot], turn: FinishedTurn, model: str
    ) -> None:
        async with self._review_lock:
            try:
                snapshot = await asyncio.to_thread(get_snapshot)
                if not should_review_turn(snapshot, turn):
                    log_debug("lessons.review_skipped", tool_call_count=len(turn.tool_calls))
                    return
                completion_function = _add_review_timeout(
                    create_completion_function(snapshot.settings, model)
                )
                result = await review_turn(snapshot, turn, completion_function)
                log_debug(
                    "lessons.reviewed", learned=len(result.learned), retired=len(result.retired)
                )
                notices = result.notices
            except (SkillsdError, OSError) as error:
                log_debug("lessons.review_failed", error=get_error_code(error))
                notices = [f"The lesson review of this turn failed. {error}"]
            with suppress(ConnectionError):  # the editor disconnected; the lessons are saved
                for notice in notices:
                    await emit_event(self._on_event, Notice(notice))


def _add_review_timeout(completion_function: CompletionFunction) -> CompletionFunction:
    """Return `completion_function` limited to `REVIEW_TIMEOUT_SECONDS`.

    Only the model request has a timeout, because a save that has started must emit its notice.
    """

    async def request_with_timeout(instructions: str, message: str) -> str:
        try:
            return await asyncio.wait_for(
                completion_function(instructions, message), REVIEW_TIMEOUT_SECONDS
            )
        except TimeoutError:
            error_message = (
                f"The model request for the lesson review timed out after "
                f"{REVIEW_TIMEOUT_SECONDS} s. Check that the model endpoint responds."
            )
            raise SkillsdError(ErrorCode.TIMEOUT, error_message) from None

    return request_with_timeout

"""Keeps a message history valid to send: no lone surrogates, and within the context window."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import accumulate
from typing import Any

from pydantic import ValidationError
from pydantic_ai.messages import (
    ModelMessage,
    ModelMessagesTypeAdapter,
    ModelRequest,
    ModelResponse,
    TextPart,
    ThinkingPart,
    ToolCallPart,
    ToolReturnPart,
    UserPromptPart,
)

from skillsd.agent.tools.aliases import TARGET_BY_ALIAS
from skillsd.errors import ErrorCode, SkillsdError
from skillsd.render.result import Rendered
from skillsd.runtime.prompt_text import format_reattached_skills
from skillsd.runtime.tool_definitions import LOAD_SKILL_TOOL
from skillsd.system.text import replace_surrogates

type History = list[ModelMessage]

_MIN_TRUNCATED_RESULT_LENGTH = 500
# After a smaller reduction, the next tool call would overflow the context again.
_MAX_TRUNCATED_SIZE_RATIO = 0.85
_CLEARED_RESULT_MARKER = "[This tool result was removed to fit the context window.]"
_HALVED_RESULT_MARKER = (
    "\n[The result was truncated to fit the context window. Request a smaller range.]"
)
_DROPPED_MESSAGES_MARKER = (
    "[Earlier messages and tool calls were removed to fit the context window. "
    "Their changes remain in effect.]"
)


def repair_surrogates(response: ModelResponse) -> None:
    """Replace lone surrogates in the text and tool arguments of `response`, in place."""
    for part in response.parts:
        if isinstance(part, TextPart | ThinkingPart):
            part.content = replace_surrogates(part.content)
        elif isinstance(part, ToolCallPart) and isinstance(part.args, str):
            part.args = replace_surrogates(part.args)


def dump_history(history: History) -> list[Any]:
    """Return `history` as JSON values, without each request's copy of the system prompt."""
    stripped_history = [
        replace(message, instructions=None) if isinstance(message, ModelRequest) else message
        for message in history
    ]
    values: list[Any] = ModelMessagesTypeAdapter.dump_python(stripped_history, mode="json")
    return values


def load_history(values: list[Any]) -> History:
    """Return the history that `dump_history` converted to `values`, or raise `unreadable`."""
    try:
        return ModelMessagesTypeAdapter.validate_python(values)
    except ValidationError as error:
        message = (
            f"The stored conversation has {error.error_count()} invalid fields in `messages`. "
            "Start a new conversation."
        )
        raise SkillsdError(ErrorCode.UNREADABLE, message) from None


def drop_partial_response(history: History) -> History:
    """Return `history` without the trailing response that a failed request left, if any."""
    return history[:-1] if isinstance(history[-1], ModelResponse) else history


def mark_interrupted_calls(history: History) -> History:
    """Return `history` with any trailing tool calls marked as interrupted.

    pydantic-ai then tells the model, with the next message, that those calls never ran.
    """
    last_message = history[-1] if history else None
    if not isinstance(last_message, ModelResponse):
        return history
    repair_surrogates(last_message)
    return (
        [*history[:-1], replace(last_message, state="interrupted")]
        if last_message.tool_calls
        else history
    )


def truncate_history(
    history: History, task_prompts: list[str], skills: Sequence[Rendered]
) -> History | None:
    """Return a shorter `history` that keeps `task_prompts` and ends with a request, or None.

    Old tool results are cleared first, because a tool can reproduce them. Otherwise a large new
    result is halved, and as a last resort the oldest messages are dropped. `skills` are the loaded
    skills, newest first.
    """
    history = drop_partial_response(history)
    size = _count_characters(history)
    newest_halved = [*history[:-1], _transform_tool_results(history[-1], _truncate_result_to_half)]
    for truncated_history in (_clear_old_results(history), newest_halved):
        if _count_characters(truncated_history) < _MAX_TRUNCATED_SIZE_RATIO * size:
            return truncated_history
    truncated_history = _drop_oldest_messages(history, task_prompts, skills)
    return truncated_history if _count_characters(truncated_history) < size else None


def _clear_old_results(history: History) -> History:
    """Clear long tool results, oldest first, until `history` is half its size."""
    excess_size, retained_messages = _count_characters(history) // 2, list[ModelMessage]()
    for message in history[:-1]:
        retained_messages.append(
            _transform_tool_results(message, _clear_result) if excess_size > 0 else message
        )
        excess_size -= _count_characters([message]) - _count_characters(retained_messages[-1:])
    return [*retained_messages, history[-1]]


def _clear_result(tool: str, result: str) -> str:
    """Return the cleared-result marker, or `result` unchanged if `tool` is `load_skill`."""
    is_skill_load = TARGET_BY_ALIAS.get(tool, tool) == LOAD_SKILL_TOOL.name
    return result if is_skill_load else _CLEARED_RESULT_MARKER


def _truncate_result_to_half(_tool: str, result: str) -> str:
    return result[: len(result) // 2] + _HALVED_RESULT_MARKER


def _transform_tool_results(
    message: ModelMessage, transform: Callable[[str, str], str]
) -> ModelMessage:
    """Return `message` with `transform(tool_name, text)` applied to each long tool result."""
    if isinstance(message, ModelResponse):
        return message
    parts: list[Any] = list(message.parts)
    for index, part in enumerate(message.parts):
        if (
            isinstance(part, ToolReturnPart)
            and len(text := _get_part_text(part)) > _MIN_TRUNCATED_RESULT_LENGTH
        ):
            parts[index] = replace(parts[index], content=transform(part.tool_name, text))
    return replace(message, parts=parts)


def _drop_oldest_messages(
    history: History, task_prompts: list[str], skills: Sequence[Rendered]
) -> History:
    """Replace the older half of `history` with a marker, `task_prompts` and `skills`.

    The retained messages start with a response, so no tool result is separated from its call.
    """
    sizes, task_text = [_count_characters([message]) for message in history], "".join(task_prompts)
    task_index = max(
        (index for index, message in enumerate(history) if _has_user_prompt(message, task_text)),
        default=0,
    )
    sizes[task_index] -= len(task_text)  # always retained, so it frees no space
    offsets, min_dropped_size = (
        [0, *accumulate(sizes)],
        max(sum(sizes) // 2, len(_DROPPED_MESSAGES_MARKER) + 1),
    )
    response_indexes = (
        index for index, message in enumerate(history) if isinstance(message, ModelResponse)
    )
    cut_index = next(
        (index for index in response_indexes if offsets[index] >= min_dropped_size), len(history)
    )
    retained_messages = history[cut_index:]
    restored_prompts = task_prompts if task_index < cut_index else []
    retained_text = "".join(
        [
            *restored_prompts,
            *(_get_part_text(part) for message in retained_messages for part in message.parts),
        ]
    )
    reattached_text = format_reattached_skills(
        [skill for skill in skills if skill.message not in retained_text]
    )
    notes = [
        _DROPPED_MESSAGES_MARKER,
        *([reattached_text] if 0 < len(reattached_text) < offsets[cut_index] // 2 else []),
    ]
    prompts = [UserPromptPart(content) for content in (notes, restored_prompts) if content]
    return [ModelRequest(prompts), *retained_messages]


def _has_user_prompt(message: ModelMessage, task_text: str) -> bool:
    return any(
        isinstance(part, UserPromptPart) and _get_part_text(part) == task_text
        for part in message.parts
    )


def _count_characters(history: Sequence[ModelMessage]) -> int:
    return sum(len(_get_part_text(part)) for message in history for part in message.parts)


def _get_part_text(part: object) -> str:
    content = getattr(part, "content", None) or getattr(part, "args", None) or ""
    return "".join(map(str, content)) if isinstance(content, list) else str(content)

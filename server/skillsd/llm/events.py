"""The events that a run emits, and its result. All are value types."""

from collections.abc import Awaitable, Callable
from typing import Any, Literal, NamedTuple

from skillsd.permissions.approval import Diff as Diff

ToolKind = Literal["read", "edit", "search", "execute", "other"]
StopReason = Literal["end_turn", "max_tokens", "refusal"]


class TextDelta(NamedTuple):
    """The next chunk of the model's streamed text. A fork's text is not streamed."""

    text: str


class ToolCall(NamedTuple):
    """A tool call that is about to be checked by the permission gate."""

    id: str
    name: str
    arguments: dict[str, Any]
    #: A one-line summary for the user.
    title: str
    kind: ToolKind = "other"
    path: str = ""
    diff: Diff | None = None
    #: The forked skill or the agent that makes the call, if any.
    fork: str = ""


class ToolResult(NamedTuple):
    """The result of the `ToolCall` with the same `id`.

    Every call has one, unless the run fails or is cancelled first.
    """

    id: str
    name: str
    text: str
    failed: bool = False
    diff: Diff | None = None


class Notice(NamedTuple):
    """A message for the user that is not sent to the model."""

    text: str


Event = TextDelta | ToolCall | ToolResult | Notice
#: A synchronous or asynchronous callback.
type EventListener = Callable[[Event], Awaitable[None] | None]


class QuestionOption(NamedTuple):
    """One choice of a `UserQuestion`."""

    label: str
    description: str = ""

    @property
    def display_text(self) -> str:
        """The label, followed by the description if there is one."""
        return f"{self.label}: {self.description}" if self.description else self.label


class UserQuestion(NamedTuple):
    """A multiple-choice question from the model. The answer never grants a permission."""

    text: str
    options: tuple[QuestionOption, ...]
    #: A short title, or an empty string.
    header: str = ""
    allows_multiple: bool = False


#: Returns the selected labels joined by commas, or the user's own text, or None for no answer.
type QuestionCallback = Callable[[UserQuestion], Awaitable[str | None]]


class Usage(NamedTuple):
    """The request, token and tool call counts of a run. Token counts are the provider's."""

    requests: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    #: The part of `input_tokens` that came from the provider's cache.
    cached_tokens: int = 0
    tool_calls: int = 0

    def add_usage(self, other: Usage) -> Usage:
        """Return the field-wise sum of this usage and `other`."""
        return Usage(*(count + other_count for count, other_count in zip(self, other, strict=True)))


class RunResult(NamedTuple):
    """The answer to one message, with the skills and usage that produced it."""

    text: str
    #: The skills loaded for this message, in order, those of forks included.
    skills: list[str]
    #: Includes the usage of forks.
    usage: Usage
    stop_reason: StopReason = "end_turn"
    #: For a run of an entrypoint, the id to pass as `replay`.
    run_id: str | None = None
    #: For a stored conversation, the id to pass as `resume`.
    session_id: str | None = None

    def to_json(self) -> dict[str, Any]:
        """Return the result as a JSON object, with the keys `run` and `session` if they are set."""
        fields = {"text": self.text, "skills": self.skills, "usage": self.usage._asdict()}
        fields["stop_reason"] = self.stop_reason
        ids = {"run": self.run_id, "session": self.session_id}
        return fields | {key: value for key, value in ids.items() if value}


async def emit_event(listener: EventListener | None, event: Event) -> None:
    """Call `listener`, if any, with `event`, and await its result if that is awaitable."""
    if listener and isinstance(result := listener(event), Awaitable):
        await result

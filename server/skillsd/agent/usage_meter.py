"""Counts the usage of one message, and applies the limits on model requests."""

from skillsd.agent.definitions import AgentDefinition
from skillsd.errors import ErrorCode, SkillsdError
from skillsd.llm.events import Usage

# One message and all its forks may make this multiple of `max_turns` requests in total.
_TOTAL_TURN_LIMIT_FACTOR = 4


class UsageMeter:
    """The usage of one session for one message. `usage` includes that of its subagents."""

    def __init__(
        self, definition: AgentDefinition, max_turns: int, parent: UsageMeter | None = None
    ) -> None:
        self.usage = Usage()
        self._agent_name, self._max_turns, self._parent = definition.name, max_turns, parent
        self._root: UsageMeter = parent._root if parent else self
        self._turn_limit = min(definition.max_turns or max_turns, max_turns)
        self._request_count = 0

    def record_usage(self, usage: Usage) -> None:
        """Add `usage` to the totals of this meter and its ancestors."""
        self._request_count += usage.requests
        meter: UsageMeter | None = self
        while meter:
            meter.usage, meter = meter.usage.add_usage(usage), meter._parent

    def allows_request(self) -> bool:
        total_limit = _TOTAL_TURN_LIMIT_FACTOR * self._max_turns
        return self._root.usage.requests < total_limit and self._request_count < self._turn_limit

    def make_turn_limit_error(self) -> SkillsdError:
        is_own_limit = self._request_count >= self._turn_limit
        turn_count = self._request_count if is_own_limit else self._root.usage.requests
        setting = (
            f"`maxTurns` of {self._agent_name}"
            if is_own_limit and self._turn_limit < self._max_turns
            else "`max_turns` under [model]"
        )
        message = (
            f"The agent `{self._agent_name}` reached the limit of {turn_count} model turns. "
            f"Split the task, or increase {setting}."
        )
        return SkillsdError(ErrorCode.TURN_LIMIT, message, {"usage": self._root.usage._asdict()})

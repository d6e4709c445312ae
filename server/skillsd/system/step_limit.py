"""A limit on slow, optional work, for a caller that prefers a quick result without it."""

from collections.abc import Callable
from contextvars import ContextVar
from typing import Self

from skillsd.system.effects import require_calling_process


class StepLimitReached(Exception):
    """The work is incomplete. A later call continues it."""


class StepLimit:
    """A context manager in which at most `get_max_count()` slow steps may begin."""

    def __init__(self, get_max_count: Callable[[], int]) -> None:
        self._get_max_count, self._step_count = get_max_count, 0
        self.is_reached = False

    def __enter__(self) -> Self:
        self._token = _CURRENT_LIMIT.set(self)
        return self

    def __exit__(self, *_: object) -> None:
        _CURRENT_LIMIT.reset(self._token)

    def count_step(self) -> None:
        self._step_count += 1
        if self._step_count > self._get_max_count():
            self.is_reached = True
            raise StepLimitReached


_CURRENT_LIMIT = ContextVar[StepLimit | None]("step_limit", default=None)


def begin_slow_step() -> None:
    """Raise `StepLimitReached` if the current `StepLimit` allows no further step.

    The resident process leaves work without a limit to its caller, so that it stays responsive.
    """
    if limit := _CURRENT_LIMIT.get():
        limit.count_step()
    else:
        require_calling_process()

"""Drives operations that prompt and run processes, for blocking and asynchronous callers alike."""

from collections.abc import Callable, Generator
from contextlib import closing
from typing import Any

from skillsd.permissions.approval import Answer, Approver, Question
lazy from skillsd.system.processes import ProcessBatch

#: Yields a question and receives its answer, or a process batch and receives its results.
type Steps[Result] = Generator[Question | ProcessBatch, Any, Result]


def run_steps[Result](steps: Steps[Result], ask: Callable[[Question], Answer] | None) -> Result:
    """Run `steps` to its result, passing each question to `ask`. An exception closes `steps`."""
    reply: Any = None
    with closing(steps):
        while True:
            try:
                step = steps.send(reply)
            except StopIteration as stop:
                result: Result = stop.value
                return result
            reply = (ask and ask(step)) if isinstance(step, Question) else step.wait_for_results()


async def run_steps_async[Result](steps: Steps[Result], approver: Approver | None) -> Result:
    """Run `steps` to its result, awaiting `approver` for each question.

    Cancellation terminates its processes and closes `steps`.
    """
    reply: Any = None
    with closing(steps):
        while True:
            try:
                step = steps.send(reply)
            except StopIteration as stop:
                result: Result = stop.value
                return result
            if isinstance(step, Question):
                reply = approver and await approver(step)
            else:
                reply = await step.wait_for_results_async()

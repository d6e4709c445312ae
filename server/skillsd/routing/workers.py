"""The agents that a router selects from, and their execution with a timeout and a write lock."""

import asyncio
import inspect
import os
from collections.abc import AsyncIterator, Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, asynccontextmanager
from contextvars import ContextVar, copy_context
from typing import NamedTuple

lazy from filelock import AsyncFileLock, Timeout

from skillsd.errors import ErrorCode, SkillsdError
from skillsd.routing.config import require_number
from skillsd.routing.handbook import MAX_COST
from skillsd.settings.trust import find_project_root
from skillsd.system import directories
from skillsd.system.locks import get_lock_path

_POLL_INTERVAL_SECONDS = 0.02
#: The project roots whose write locks the calling agents hold.
_LOCKED_ROOTS: ContextVar[tuple[str, ...]] = ContextVar("locked_roots", default=())


class Work(NamedTuple):
    """An agent's answer and its cost, in tokens, money or any unit that all agents share."""

    text: str
    cost: float | None = None


type AgentFunction = Callable[[str], str | Work | Awaitable[str | Work]]


class Worker(NamedTuple):
    """An agent to route to. `run` accepts the task, and may be a coroutine function."""

    name: str
    run: AgentFunction
    #: The text from which the agent's handbook ratings are generated.
    description: str = ""
    #: The directory that the agent modifies. Agents that share it, or its repository, run serially.
    writes_in: str | os.PathLike[str] | None = None


def convert_to_worker(agent: Worker | AgentFunction) -> Worker:
    """Return `agent` as a `Worker`. A callable supplies its `__name__` and its docstring."""
    if isinstance(agent, Worker):
        return agent
    if not callable(agent):
        message = (
            f"Each entry of `agents` must be a callable or a `Worker`; "
            f"got `{type(agent).__name__}`."
        )
        raise SkillsdError(ErrorCode.INVALID_ARGUMENT, message)
    name = getattr(agent, "__name__", type(agent).__name__)
    return Worker(name, agent, inspect.getdoc(agent) or "")


async def run_worker(worker: Worker, task: str, timeout_seconds: float) -> Work:
    """Run `worker` on `task` and return its validated result.

    `timeout_seconds` applies separately to acquiring the write lock, which raises `busy`, and to
    the run, which raises `timeout`. Exceptions from the agent propagate.
    """
    async with AsyncExitStack() as stack:
        if worker.writes_in is not None:
            await stack.enter_async_context(
                _acquire_write_lock(os.fspath(worker.writes_in), timeout_seconds)
            )
        try:
            async with asyncio.timeout(timeout_seconds) as timeout:
                answer = await _call_worker(worker, task)
        except TimeoutError:
            if not timeout.expired():
                raise
            raise SkillsdError(
                ErrorCode.TIMEOUT,
                f"Agent `{worker.name}` exceeded the timeout of {timeout_seconds:g} s. "
                "Increase `routing.timeout`.",
            ) from None
    work = answer if isinstance(answer, Work) else Work(answer)
    if not isinstance(work.text, str):
        message = (
            f"Agent `{worker.name}` must return a string or a `Work`; "
            f"got `{type(work.text).__name__}`."
        )
        raise SkillsdError(ErrorCode.INVALID_ARGUMENT, message)
    if work.cost is not None:
        require_number(f"The cost of agent `{worker.name}`", work.cost, 0, MAX_COST)
    return work


async def _call_worker(worker: Worker, task: str) -> str | Work:
    """Return the result of `worker.run(task)`, calling a synchronous function in a thread."""
    answer: str | Work | Awaitable[str | Work]
    if inspect.iscoroutinefunction(worker.run):
        answer = worker.run(task)
    else:
        # Use a dedicated thread, because the event loop's small pool would serialize agents.
        executor = ThreadPoolExecutor(1)
        future = asyncio.wrap_future(executor.submit(copy_context().run, worker.run, task))
        executor.shutdown(wait=False)
        try:
            answer = await asyncio.shield(future)
        except asyncio.CancelledError:
            # A thread cannot be cancelled, so hold the write lock until it finishes.
            if worker.writes_in is not None:
                await asyncio.wait([future])
            raise
    result: str | Work = await answer if inspect.isawaitable(answer) else answer
    return result


@asynccontextmanager
async def _acquire_write_lock(directory: str, timeout_seconds: float) -> AsyncIterator[None]:
    """Hold the write lock of the project that contains `directory`, across tasks and processes.

    Agents started by the lock holder use a separate lock per nesting level, to avoid a deadlock.
    """
    root, locked_roots = find_project_root(os.path.realpath(directory)), _LOCKED_ROOTS.get()
    lock_name = f"writing-{locked_roots.count(root)}-{directories.make_path_key(root)}"
    # Locking never blocks, so it needs no thread from the loop's pool, which may be exhausted.
    # A cancelled `acquire` undoes its attempt, and a cancelled `release` completes.
    lock = AsyncFileLock(get_lock_path(lock_name), run_in_executor=False)
    try:
        await lock.acquire(timeout_seconds, _POLL_INTERVAL_SECONDS)
    except Timeout:
        message = (
            f"Timed out after {timeout_seconds:g} s waiting for another agent's write lock on "
            f"{root}. Retry later, or increase `routing.timeout`."
        )
        raise SkillsdError(ErrorCode.BUSY, message) from None
    token = _LOCKED_ROOTS.set((*locked_roots, root))
    try:
        yield
    finally:
        _LOCKED_ROOTS.reset(token)
        await lock.release()

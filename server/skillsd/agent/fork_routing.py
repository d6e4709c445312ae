"""Routes a forked skill that sets `agent: auto`."""

from collections.abc import Awaitable, Callable

from skillsd.agent.routing_workers import (
    AgentRunner,
    build_workers,
    read_routing_options,
    select_project_handbook,
)
from skillsd.catalog.snapshot import Snapshot
from skillsd.llm.events import Event, Notice
from skillsd.llm.structured_output import create_completion_function
from skillsd.render.result import Rendered
from skillsd.routing.result import Attempt
from skillsd.routing.router import Router


async def route_fork(
    snapshot: Snapshot,
    rendered: Rendered,
    model: str,
    run_agent: AgentRunner,
    emit_event: Callable[[Event], Awaitable[None]],
) -> str:
    """Route the task of `rendered` among the agent files, and return the answer.

    `run_agent` starts each selected agent, and `model` answers the router's model requests.
    """

    async def report_attempt(attempt: Attempt) -> None:
        await emit_event(Notice(f"/{rendered.name} is routed to {attempt.agent}. {attempt.reason}"))

    warnings = list[str]()
    handbook, options = select_project_handbook(snapshot, read_routing_options(snapshot))
    workers = build_workers(
        snapshot, run_agent, options["prices"], warnings.append, include_built_in_agents=False
    )
    router = Router(
        workers, handbook, ask=create_completion_function(snapshot.settings, model), **options
    )
    result = await router.run(rendered.message, on_start=report_attempt)
    warnings += (
        f"The agent {attempt.agent} failed. {attempt.error}"
        for attempt in result.attempts
        if attempt.error
    )
    for warning in (*warnings, *result.problems):
        await emit_event(Notice(str(warning)))
    return result.text

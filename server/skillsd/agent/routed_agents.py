"""Creates a router from a project's agent files, settings and handbook."""

from collections.abc import Callable, Iterable
from typing import Any

from skillsd.agent.definitions import AgentDefinition
from skillsd.agent.routing_workers import (
    build_workers,
    read_routing_options,
    select_project_handbook,
)
from skillsd.catalog.workspace import StrPath, Workspace
from skillsd.llm.events import EventListener, RunResult
from skillsd.llm.structured_output import create_completion_function
from skillsd.permissions.approval import Approver
from skillsd.routing.router import HandbookSource, Judge, Router
from skillsd.routing.workers import AgentFunction, Worker
lazy from skillsd.agent.run import run_agent


def create_project_router(
    workspace: Workspace,
    agents: Iterable[Worker | AgentFunction] | None = None,
    handbook: HandbookSource | None = None,
    *,
    model: str | None = None,
    files: Iterable[StrPath] = (),
    approver: Approver | None = None,
    on_event: EventListener | None = None,
    judge: Judge | None = None,
    warn: Callable[[str], object] = lambda message: None,
    **options: Any,
) -> Router:
    """Return a router over `agents` or, if that is None, over the project's agent files.

    `options` override the keys of `[routing]`.
    """
    touched_files = [files] if isinstance(files, str) else list(files)

    async def run_worker_agent(definition: AgentDefinition, task: str) -> RunResult:
        run_options: dict[str, Any] = {
            "files": touched_files,
            "approver": approver,
            "on_event": on_event,
        }
        return await run_agent(workspace, definition.name, task, model=model, **run_options)

    snapshot = workspace.get_snapshot(touched_files)
    options = read_routing_options(snapshot) | options
    if agents is None:
        agents = build_workers(
            snapshot,
            run_worker_agent,
            options["prices"],
            warn,
            include_built_in_agents=bool(handbook),
        )
        if handbook is None:
            handbook, options = select_project_handbook(snapshot, options)
    completion_function = create_completion_function(snapshot.settings, model)
    return Router(agents, handbook, ask=completion_function, judge=judge, **options)

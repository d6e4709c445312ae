"""Converts a project's agent files, settings and handbook to the inputs of a router."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

from skillsd.agent.definitions import BUILT_IN_AGENTS, AgentDefinition, parse_agent_definition
from skillsd.catalog.agents import find_agents
from skillsd.catalog.snapshot import Snapshot
from skillsd.errors import ErrorCode, SkillsdError
from skillsd.llm.events import RunResult
from skillsd.permissions.gate import Gate
from skillsd.routing.config import read_routing_config
from skillsd.routing.handbook import get_project_handbook_path
from skillsd.routing.workers import Work, Worker

#: Runs a task on the agent with the given definition.
type AgentRunner = Callable[[AgentDefinition, str], Awaitable[RunResult]]


def read_routing_options(snapshot: Snapshot) -> dict[str, Any]:
    return read_routing_config(snapshot.settings.config)._asdict()


def select_project_handbook(
    snapshot: Snapshot, options: dict[str, Any]
) -> tuple[str, dict[str, Any]]:
    """Return the project's handbook path, and `options` adjusted for that handbook.

    Learning is disabled in an untrusted project.
    """
    should_learn = options["learn"] and snapshot.project.trusted
    handbook_path = get_project_handbook_path(snapshot.project.root)
    return handbook_path, options | {"learn": should_learn, "generate": True}


def build_workers(
    snapshot: Snapshot,
    run_agent: AgentRunner,
    prices: dict[str, float] | None,
    warn: Callable[[str], object],
    *,
    include_built_in_agents: bool,
) -> list[Worker]:
    """Return a worker for each valid agent that no rule denies, and `warn` of invalid files.

    The built-in agents are included on request, or if there is no valid agent file.
    """
    definitions: dict[str, AgentDefinition] = {}
    for file in find_agents(snapshot.catalog).values():
        if file.name in BUILT_IN_AGENTS and not file.trusted:
            continue
        try:
            definitions[file.name] = parse_agent_definition(file, snapshot.project.start)
        except SkillsdError as error:
            warn(f"The agent {file.name} is excluded from routing. {error}")
    if include_built_in_agents or not definitions:
        definitions = BUILT_IN_AGENTS | definitions

    async def run_worker_task(definition: AgentDefinition, task: str) -> Work:
        result = await run_agent(definition, task)
        token_count = result.usage.input_tokens + result.usage.output_tokens
        return Work(result.text, token_count * (prices or {}).get(definition.model, 1))

    gate, root = Gate(snapshot.settings), snapshot.project.root
    workers = [
        Worker(
            name,
            partial(run_worker_task, definition),
            definition.description,
            root if definition.can_write else None,
        )
        for name, definition in definitions.items()
        if gate.tool("Agent", name, requires_rule=False).verdict != "deny"
    ]
    if not workers:
        raise SkillsdError(
            ErrorCode.PERMISSION_DENIED,
            f"`Agent` deny rules match every agent ({', '.join(list(definitions)[:20])}). "
            "Narrow the rules in `permissions.deny`.",
        )
    return workers

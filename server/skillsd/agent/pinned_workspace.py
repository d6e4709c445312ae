"""Restricts a run to the pinned skills and the tools of an entrypoint."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager

from skillsd.agent.definitions import GENERAL_PURPOSE_AGENT, AgentDefinition, parse_tool_rules
from skillsd.catalog.workspace import Workspace
from skillsd.llm.events import EventListener, Notice, emit_event
from skillsd.system.log import log_debug
lazy from skillsd.install.pinned_runs import open_pinned_run

_TOOL_NAME_ALIASES = {"read_skill": "load_skill"}


@asynccontextmanager
async def open_pinned_workspace(
    workspace: Workspace, entrypoint: str | None, replay: str | None, on_event: EventListener | None
) -> AsyncIterator[tuple[Workspace, AgentDefinition, str | None]]:
    """Yield the workspace, agent definition and run id for `entrypoint` or the run `replay`.

    If both are None, yield `workspace` unrestricted, with no run id.
    """
    if entrypoint is None and replay is None:
        yield workspace, GENERAL_PURPOSE_AGENT, None
        return
    config, warnings = workspace.get_snapshot().settings.config, list[str]()
    stack = ExitStack()
    run_context = open_pinned_run(config, entrypoint, replay=replay, warn=warnings.append)
    enter_task = asyncio.ensure_future(asyncio.to_thread(stack.enter_context, run_context))
    try:
        run = await asyncio.shield(enter_task)
        pin_summary = ", ".join(f"{pin.name}@{pin.version}" for pin in run.skills) or "no skills"
        for text in (*warnings, f"Run {run.id} of `{run.entrypoint}` uses {pin_summary}."):
            await emit_event(on_event, Notice(text))
        definition = GENERAL_PURPOSE_AGENT._replace(name=run.entrypoint)
        if run.tools is not None:
            tool_names = (_TOOL_NAME_ALIASES.get(name, name) for name in run.tools)
            definition = definition._replace(
                tool_allowlists=(parse_tool_rules(tool_names, config.project.path),)
            )
        pinned_workspace = Workspace(
            workspace.start, plugin_dirs=workspace.plugin_dirs, only_directory=run.directory
        )
        log_debug("agent.run_pinned", run=run.id, skill_count=len(run.skills))
        yield pinned_workspace, definition, run.id
    finally:
        # A thread cannot be cancelled, so wait for it and then release the pins that it acquired.
        await asyncio.wait([enter_task])
        await asyncio.to_thread(stack.close)

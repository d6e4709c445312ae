"""The built-in agent's cost per turn with 20 plugins enabled, against the same turn with none.

Each plugin has ten skills, an agent, a program and an MCP server that the model does not use.
"""

import asyncio
import os
from functools import partial

from skillsd import Host
from tests.support.environment import TestEnvironment
from tests.support.example_plugin import build_hook_groups, build_server_entry, write_plugin
from tests.support.model_server import ModelServer, make_tool_call
lazy from skillsd.agent.session import AgentSession

PLUGIN_COUNT = 20
SKILL_COUNT = 10
TURN_COUNT = 10


def write_plugins(environment, prefix, hooks):
    roots = []
    for index in range(PLUGIN_COUNT):
        servers = {"data": build_server_entry(environment, "unused")}
        root = write_plugin(environment, name=f"{prefix}-{index}", hooks=hooks, servers=servers)
        for skill_index in range(SKILL_COUNT - 1):
            description = f"description: Prepares form {skill_index} of department {index}"
            environment.write_skill(
                f"form-{skill_index}", "Body", description, under=root / "skills"
            )
        roots.append(root)
    return roots


async def run_conversation(model, host, turn_count):
    """Send a first message, then `turn_count` more, in each of which the model reads a file."""
    model.requests.clear()
    async with AgentSession(host.workspace) as session:
        await session.send_message("Hello")
        for index in range(turn_count):
            model.enqueue_responses(make_tool_call("Read", file_path="note.txt"))
            result = await session.send_message(f"Why does export {index} time out?")
            assert result.usage.tool_calls == 1


def run_benchmark(context):
    if not context.can_measure_internal("turns with plugins"):
        return
    (root := context.scratch_directory / "plugin-turn").mkdir()
    environment = TestEnvironment(root)
    environment.write_file("note.txt", "A line of text.\n" * 20)
    hooks = {"PreToolUse": build_hook_groups("true", "Read")}
    plugin_sets = {
        "no plugin": [],
        "20 plugins": write_plugins(environment, "plain", {}),
        "20 plugins that each hook the call": write_plugins(environment, "hooked", hooks),
    }
    with ModelServer() as model, asyncio.Runner() as event_loop:
        os.environ.update(model.environment)

        def run_blocking(host, turn_count):
            event_loop.run(run_conversation(model, host, turn_count))

        for label, roots in plugin_sets.items():
            host = Host(environment.repo, plugin_dirs=roots)
            run_blocking(host, 0)
            long_ms, short_ms = context.measure_medians(
                partial(run_blocking, host, TURN_COUNT), partial(run_blocking, host, 0)
            )
            size = len(roots) * SKILL_COUNT
            turn_ms = (long_ms - short_ms) / TURN_COUNT
            context.report_row(f"A message with one tool call, {label}", size, turn_ms)
            context.report_row(f"A new conversation's first answer, {label}", size, short_ms)

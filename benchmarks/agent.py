"""The built-in agent's overhead, with a scripted model that answers immediately.

The baseline for a turn is a minimal pydantic-ai agent with the same tool definitions. The baseline
for a script is bubblewrap alone.
"""

import asyncio
import json
import os
import shutil
from functools import partial
from pathlib import Path

lazy from pydantic_ai import Agent, Tool

from benchmarks.harness import make_process_runner
from benchmarks.inputs import BenchmarkUnavailableError
from skillsd import Host, SkillTools
from tests.support.model_server import ModelServer, make_tool_call
lazy from skillsd.sandbox.confinement import build_sandbox_command
lazy from skillsd.sandbox.mounts import SandboxMounts

TURN_COUNT = 20
TASK = "Why does the nightly export of invoices time out?"


def run_benchmark(context):
    doctor = context.make_cli_runner("doctor", "--json", cwd=context.home)()
    if not (sandbox := json.loads(doctor.stdout)["sandbox"])["ready"]:
        raise BenchmarkUnavailableError(sandbox["detail"])
    skill_directory = context.home / ".claude/skills/timed"
    skill_directory.mkdir(parents=True)
    (skill_directory / "SKILL.md").write_text("---\ndescription: Timed\n---\nBody\n")
    (skill_directory / "go.sh").write_text("echo done\n")
    with ModelServer() as model, asyncio.Runner() as event_loop:
        os.environ.update(model.environment)
        for size in context.sizes:
            tree = context.inputs.get_or_create(f"agent-{size}", partial(copy_tree, context, size))
            measure_turns(context, model, event_loop, tree, size)
            measure_scripts(context, event_loop, tree, size, skill_directory)


def copy_tree(context, size, destination):
    """Copy the generated tree of `size` skills, and add one file for each turn to read."""
    shutil.copytree(context.inputs.get_generated_tree(size), destination, symlinks=True)
    for index in range(TURN_COUNT):
        (destination / f"note-{index}.txt").write_text("A line of text.\n" * 20)


def make_peer_agent(model, host):
    """Return an async function that runs a pydantic-ai agent with the last request's tools."""

    async def read_file(file_path):
        return Path(file_path).read_text()

    tools = [
        Tool.from_schema(read_file, tool["name"], tool["description"], tool["parameters"])
        for tool in (entry["function"] for entry in model.requests[-1].body["tools"])
    ]
    instructions = host.prompt(TASK).text

    async def run_peer_agent(turn_count):
        agent = Agent(model.environment["SKILLSD_MODEL"], instructions=instructions, tools=tools)
        async with agent, agent.run_stream_events(TASK) as events:
            async for _ in events:
                pass
        assert len(model.requests) == turn_count + 1

    return run_peer_agent


def measure_turns(context, model, event_loop, tree, size):
    host = Host(tree)

    async def run_builtin_agent(turn_count):
        assert (await host.run(TASK)).usage.tool_calls == turn_count

    def run_conversation(run_agent, turn_count):
        paths = (str(tree / f"note-{index}.txt") for index in range(turn_count))
        model.requests.clear()
        model.enqueue_responses(*(make_tool_call("Read", file_path=path) for path in paths))
        event_loop.run(run_agent(turn_count))

    run_conversation(run_builtin_agent, 0)
    run_peer_agent = make_peer_agent(model, host) if context.includes_peers else None
    long_ms, short_ms, peer_long_ms, peer_short_ms = context.measure_medians(
        *(
            run_agent and partial(run_conversation, run_agent, turn_count)
            for run_agent in (run_builtin_agent, run_peer_agent)
            for turn_count in (TURN_COUNT, 0)
        )
    )
    turn_ms = (long_ms - short_ms) / TURN_COUNT
    peer_turn_ms = (peer_long_ms - peer_short_ms) / TURN_COUNT if run_peer_agent else None
    for label, value, peer_value in (
        ("A model turn that reads a new file", turn_ms, peer_turn_ms),
        ("A new conversation's first answer", short_ms, peer_short_ms),
    ):
        context.report_row(label, size, value, peer="bare pydantic-ai", peer_value=peer_value)
    run_cli = context.make_cli_runner("run", TASK, cwd=tree)
    context.report_median("`run`, whole process", size, run_cli)


def make_bubblewrap_runner(context, skill_directory):
    """Return a function that runs the skill's script with skillsd's bubblewrap arguments."""
    (directory := context.scratch_directory / "sandbox").mkdir(exist_ok=True)
    mounts = SandboxMounts(
        str(directory), str(directory), {str(skill_directory): str(skill_directory)}
    )
    argv = build_sandbox_command(mounts, ["/bin/bash", str(skill_directory / "go.sh")])
    return make_process_runner(*argv, cwd=directory)


def measure_scripts(context, event_loop, tree, size, skill_directory):
    tools = SkillTools(Host(tree).conversation())

    def call_script_tool():
        arguments = {"name": "timed", "script": "go.sh"}
        assert '"stdout": "done\\n"' in event_loop.run(tools.call("run_skill_script", arguments))

    tool_ms, peer_ms, cli_ms = context.measure_medians(
        call_script_tool,
        make_bubblewrap_runner(context, skill_directory) if context.includes_peers else None,
        context.make_cli_runner("script", "timed", "go.sh", cwd=tree),
    )
    peer_fields = {"peer": "bare bubblewrap", "peer_value": peer_ms}
    context.report_row("`run_skill_script`", size, tool_ms, **peer_fields)
    context.report_row("`script`, whole process", size, cli_ms)

"""Tests of concurrency, failures, refinement loops, batches and write locks in `Router`."""

import asyncio
import json
import re
import subprocess
import sys
import threading

import pytest

from skillsd import Router, SkillsdError, Worker
from tests.support.builders import expect_error
from tests.support.environment import REPOSITORY_ROOT
from tests.support.router_helpers import (
    PYTHON_NEEDS,
    ScriptedModel,
    create_router,
    get_rating,
    make_handbook,
    make_judge,
    make_sample_handbook,
)

WRITER_SCRIPT = """
import asyncio, os, sys, time
from skillsd import Worker
from tests.support.router_helpers import create_router

directory = sys.argv[1]

def write_marker(task):
    marker_path = os.path.join(directory, "busy")
    os.mkdir(marker_path)  # Raises FileExistsError if another writer is active.
    time.sleep(0.05)
    os.rmdir(marker_path)
    return "Done"

worker = Worker("coder", write_marker, writes_in=directory)
router = create_router(agents={"coder": worker}, learn=False)
results = asyncio.run(router.run_batch(["Task"] * 8, {"python": 1}, concurrency=2))
assert [result.text for result in results] == ["Done"] * 8
"""


async def raise_runtime_error(task):
    raise RuntimeError("agent crashed")


def create_writer_router(directory, agent, **options):
    """Return a router whose best agent calls `agent` while it holds the lock on `directory`."""
    return create_router(agents={"coder": Worker("coder", agent, writes_in=directory)}, **options)


async def test_router_top_k_agents_run_concurrently_and_best_answer_is_returned():
    barrier = threading.Barrier(2, timeout=30)

    def create_agent(name):
        def answer_after_barrier(task):
            barrier.wait()
            return name

        return answer_after_barrier

    agents = {name: create_agent(name) for name in ("coder", "scout")}
    router = create_router(agents=agents, top_k=2, judge=make_judge(scout=0.8))
    result = await router.run("Task", PYTHON_NEEDS)
    assert [attempt.text for attempt in result.attempts] == ["coder", "scout"]
    assert (result.agent, result.text, result.quality) == ("scout", "scout", 0.8)


async def test_router_attempt_reason_states_score_components():
    result = await create_router(top_k=2).run("Task", PYTHON_NEEDS)
    assert all("python" in attempt.reason for attempt in result.attempts)
    # Rank, agent count, score, weight in percent, competence, cheapness and run count.
    assert [re.findall(r"\d+(?:\.\d+)?", attempt.reason) for attempt in result.attempts] == [
        ["1", "3", "0.665", "100", "0.95", "0.00", "0"],
        ["2", "3", "0.570", "100", "0.60", "0.50", "0"],
    ]


async def test_router_agent_failures_lower_competence_and_preserve_other_answer():
    async def wait_forever(task):
        await asyncio.Event().wait()

    async def return_writer_response(task):
        return "writer"

    agents = {"coder": raise_runtime_error, "scout": wait_forever, "writer": return_writer_response}
    router = create_router(agents=agents, top_k=3, timeout=0.05)
    result = await router.run("Task", PYTHON_NEEDS)
    assert result.text == "writer"
    crash_error, timeout_error, writer_error = (attempt.error for attempt in result.attempts)
    assert "RuntimeError: agent crashed" in crash_error
    assert "0.05" in timeout_error
    assert writer_error == ""
    contents = await router.handbook()
    assert get_rating(contents, "coder")["competence"] == pytest.approx(0.855)
    assert get_rating(contents, "scout")["competence"] == pytest.approx(0.54)


async def test_router_model_outage_leaves_handbook_unchanged():
    def raise_model_error(task):
        raise SkillsdError("model-failed", "No connection.")

    router = create_router(agents={"coder": raise_model_error})
    with expect_error("agent-failed", "coder", "No connection."):
        await router.run("Task", PYTHON_NEEDS)
    assert await router.handbook() == {"version": 1, **make_sample_handbook()}


async def test_router_later_loop_skips_failed_agent():
    router = create_router(agents={"coder": raise_runtime_error}, max_loops=2)
    attempts = (await router.run("Task", PYTHON_NEEDS)).attempts
    assert [(attempt.loop, attempt.agent) for attempt in attempts] == [(1, "coder"), (2, "scout")]


@pytest.mark.parametrize(
    ("second_quality", "expected_loop_count", "expected_text"),
    [(0.95, 2, "Draft 2"), (0.6, 3, "Draft 2"), (0.1, 3, "Draft 1")],
)
async def test_router_loops_until_quality_threshold_and_returns_best_answer(
    second_quality, expected_loop_count, expected_text
):
    tasks = []

    def write_draft(task):
        tasks.append(task)
        return f"Draft {len(tasks)}"

    judgements = (
        json.dumps({"quality": quality, "feedback": "Add tests."})
        for quality in (0.5, second_quality, 0.2)
    )
    ask = ScriptedModel('{"needs": {"python": 0.9, "api": 0.3}}', *judgements)
    router = create_router(
        agents={"coder": write_draft}, ask=ask, judge=None, max_loops=3, policy="greedy"
    )
    result = await router.run("Task")
    assert (len(tasks), result.text) == (expected_loop_count, expected_text)
    assert result.needs == pytest.approx({"python": 0.75, "api": 0.25})
    assert tasks[0] == "Task"
    assert "Draft 1" in tasks[1]
    assert "Add tests." in tasks[1]
    assert json.loads(ask.messages[2]) == {"task": "Task", "answer": "Draft 2"}


@pytest.mark.parametrize("concurrency", [1, 3])
async def test_router_batch_preserves_order_and_every_update(concurrency):
    barrier = asyncio.Barrier(concurrency)

    async def echo_task(task):
        await barrier.wait()
        return task

    router = create_router(make_handbook(coder={"python": (0.5, 1)}), agents={"coder": echo_task})
    results = await router.run_batch([*"abc", " ", *"def"], PYTHON_NEEDS, concurrency=concurrency)
    assert results.pop(3).code == "invalid-argument"
    assert [result.text for result in results] == list("abcdef")
    assert get_rating(await router.handbook(), "coder")["execution_count"] == 6


async def test_write_lock_serializes_agents_only_within_one_repository(environment):
    active_agents, concurrent_sets = set(), []
    barrier = asyncio.Barrier(2)

    def create_writer(name, directory):
        async def record_concurrency(task):
            active_agents.add(name)
            await asyncio.sleep(0)  # Let every agent that is not blocked start.
            concurrent_sets.append(set(active_agents))
            if name in ("coder", "scout"):
                await barrier.wait()  # Times out unless these two run concurrently.
            active_agents.remove(name)
            return name

        return Worker(name, record_concurrency, writes_in=directory)

    agents = {
        "coder": create_writer("coder", environment.repo),
        "writer": create_writer("writer", environment.repo / "docs"),
        "scout": create_writer("scout", environment.home),
    }
    result = await create_router(agents=agents, top_k=3, timeout=30).run("Task", PYTHON_NEEDS)
    assert [attempt.error for attempt in result.attempts] == ["", "", ""]
    assert not any({"coder", "writer"} <= names for names in concurrent_sets)


@pytest.mark.slow
def test_write_lock_serializes_agents_across_processes(environment):
    command = [sys.executable, "-c", WRITER_SCRIPT, environment.repo]
    processes = [subprocess.Popen(command, cwd=REPOSITORY_ROOT) for _ in range(2)]
    assert [process.wait(120) for process in processes] == [0, 0]


async def test_write_lock_nested_routing_does_not_deadlock(environment):
    inner_router = create_writer_router(environment.repo, lambda task: "inner", timeout=20)

    async def delegate_task(task):
        return (await inner_router.run(task, PYTHON_NEEDS)).text

    outer_router = create_writer_router(environment.repo, delegate_task, timeout=20)
    assert (await outer_router.run("Task", PYTHON_NEEDS)).text == "inner"


async def test_write_lock_cancelled_thread_holds_lock_until_exit(environment):
    thread_started, thread_released = threading.Event(), threading.Event()
    started_tasks = []

    def wait_for_release(task):
        thread_started.set()
        thread_released.wait(30)
        return task

    async def record_task(task):
        started_tasks.append(task)
        return task

    blocking_router = create_writer_router(environment.repo, wait_for_release)
    competing_router = create_writer_router(environment.repo, record_task, timeout=0.05)
    cancelled_run = asyncio.create_task(blocking_router.run("Task", PYTHON_NEEDS))
    assert await asyncio.to_thread(thread_started.wait, 30)
    cancelled_run.cancel()
    try:
        with expect_error("agent-failed", str(environment.repo)):
            await competing_router.run("while locked", PYTHON_NEEDS)
        assert not cancelled_run.done()
    finally:
        thread_released.set()
    with pytest.raises(asyncio.CancelledError):
        await cancelled_run
    await competing_router.run("after exit", PYTHON_NEEDS)
    assert started_tasks == ["after exit"]


async def test_write_lock_cancelled_holder_and_waiter_release_lock(environment):
    agent_started = asyncio.Event()

    async def wait_forever(task):
        agent_started.set()
        await asyncio.Event().wait()

    router = create_writer_router(environment.repo, wait_forever)
    runs = [asyncio.create_task(router.run("Task", PYTHON_NEEDS)) for _ in range(2)]
    await agent_started.wait()
    for run in runs:
        run.cancel()
    # The exceptions keep the lock objects alive, so no finalizer can release them.
    errors = await asyncio.gather(*runs, return_exceptions=True)
    next_router = create_writer_router(environment.repo, lambda task: "Done", timeout=5)
    assert (await next_router.run("Task", PYTHON_NEEDS)).text == "Done"
    assert [type(error) for error in errors] == [asyncio.CancelledError] * 2


async def test_router_plain_callables_generate_handbook_from_docstrings():
    def write_code(task):
        """Write Python."""
        return "code"

    async def write_prose(task):
        """Write prose."""
        return "prose"

    generated_handbook = make_handbook(
        write_code={"python": (0.9, 1)}, write_prose={"python": (0.2, 1)}
    )
    ask = ScriptedModel(json.dumps(generated_handbook))
    router = Router([write_code, write_prose], ask=ask, learn=False)
    results = await router.run_batch(["a", "b"], PYTHON_NEEDS, concurrency=2)
    assert [result.text for result in results] == ["code", "code"]
    [request] = map(json.loads, ask.messages)
    assert request["agents"] == {"write_code": "Write Python.", "write_prose": "Write prose."}


@pytest.mark.parametrize(
    ("agents", "expected_term"),
    [([], "agents"), ([len, len], "len"), (["coder"], "str")],
    ids=["empty", "duplicate-name", "not-callable"],
)
def test_router_invalid_agents_are_rejected(agents, expected_term):
    with expect_error("invalid-argument", expected_term):
        Router(agents)

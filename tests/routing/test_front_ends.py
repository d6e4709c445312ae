"""Tests of `skillsd route`, `Host.router` and `agent: auto`, with a scripted model."""

import json
import os
import subprocess
import threading
from contextlib import suppress
from pathlib import Path

import pytest

from skillsd.routing.handbook import get_project_handbook_path
from tests.support.agent_helpers import FakeApprover, run_task
from tests.support.builders import expect_error
from tests.support.environment import SKILLSD
from tests.support.model_server import INPUT_TOKENS, OUTPUT_TOKENS, Fault, make_tool_call
from tests.support.router_helpers import (
    PYTHON_NEEDS,
    get_rating,
    make_handbook,
    make_sample_handbook,
)

pytestmark = pytest.mark.slow

HANDBOOK_REPLY = json.dumps(make_handbook(coder={"python": (0.9, 1)}, writer={"python": (0.2, 1)}))
NEEDS_REPLY = '{"needs": {"python": 1}}'
JUDGE_REPLY = '{"quality": 1}'


def write_agent_files(environment, frontmatter=""):
    for name in ("coder", "writer"):
        text = f"---\ndescription: Works as a {name}\n{frontmatter}\n---\nYou are the {name}.\n"
        environment.write_file(f".claude/agents/{name}.md", text)


def get_stored_handbook_path(environment):
    return Path(get_project_handbook_path(str(environment.repo)))


def read_execution_count(environment, agent):
    """Return the number of runs that the project's handbook records for `agent`."""
    contents = json.loads(get_stored_handbook_path(environment).read_text())
    return get_rating(contents, agent)["execution_count"]


def test_route_dry_run_prints_scores_without_model_or_agent_files(environment):
    contents = make_sample_handbook()
    get_rating(contents, "writer").update(execution_count=900, correction=0.7, doubt=0.5)
    path = environment.write_file("h.json", contents)
    arguments = "Task --handbook h.json --dry-run --needs python=0.9 --needs=api=.5".split()
    rows = environment.run_json("route", *arguments)
    scores = [(row["agent"], round(row["score"], 4)) for row in rows]
    assert scores == [("coder", 0.7596), ("writer", 0.56), ("scout", 0.5486)]
    output = environment.run_cli("route", *arguments).stdout
    assert output.split()[:3] == ["0.7596", "coder", "python"]
    assert path.read_text() == json.dumps(contents)


@pytest.mark.parametrize(
    ("arguments", "expected_code"),
    [
        ("--needs python", "usage"),
        ("--needs python=0,9", "usage"),
        ("--needs python=1 --needs python=2", "usage"),
        ("--needs pyton=1 --dry-run", "invalid-argument"),
        ("--needs python=1 --dry-run --cost-weight 30", "invalid-argument"),
        ("--needs python=1 --dry-run --handbook missing.json", "not-found"),
        ("--needs python=1", "no-model"),
    ],
)
def test_route_invalid_arguments_report_error_code(environment, arguments, expected_code):
    environment.write_file("h.json", make_sample_handbook())
    result = environment.run_json("route", "Task", "--handbook", "h.json", *arguments.split())
    assert result["error"]["code"] == expected_code


def test_route_without_handbook_generates_and_updates_project_handbook(environment, model):
    write_agent_files(environment)
    environment.write_file(".claude/agents/README.md", "Our agents.")
    environment.write_file(".claude/agents/bad.md", "---\nmaxTurns: many\n---\n")
    environment.trust_project()
    model.enqueue_responses(HANDBOOK_REPLY, NEEDS_REPLY, "The code.", JUDGE_REPLY)
    result = environment.run_cli("route", "Write a parser")
    assert (result.returncode, result.stdout) == (0, "The code.\n"), result.stderr
    invalid_agent_note, routing_note = result.stderr.splitlines()[:2]
    assert "bad.md" in invalid_agent_note
    assert "maxTurns" in invalid_agent_note
    assert "coder" in routing_note
    assert "1 of 2" in routing_note
    assert "Works as a writer" in model.requests[0].text
    assert "You are the coder." in model.requests[2].system
    rating = get_rating(environment.run_json("route", "--export"), "coder")
    assert rating["competence"] == pytest.approx(0.91)
    assert rating["cost"] == INPUT_TOKENS + OUTPUT_TOKENS

    model.enqueue_responses("One", JUDGE_REPLY, "Two", "not a judgement")
    result = environment.run_cli("route", "--batch", "--needs", "python=1", stdin='"A"\r\n\n"B"\n')
    first, second = map(json.loads, result.stdout.splitlines())
    assert (first["text"], second["text"], result.returncode) == ("One", "Two", 1)
    assert second["problems"][0]["code"] == "invalid-reply"
    assert read_execution_count(environment, "coder") == 2


async def test_host_router_untrusted_project_stores_no_handbook(environment, model):
    write_agent_files(environment)
    model.enqueue_responses(HANDBOOK_REPLY, NEEDS_REPLY, "The code.")
    assert (await environment.create_host(trusted=False).router().run("Task")).text == "The code."
    assert not get_stored_handbook_path(environment).exists()


async def test_host_router_applies_configured_learning_rate_and_prices(environment, model):
    write_agent_files(environment, "model: big")
    environment.write_config("[routing]\nlearning_rate = 0.5\nprices = { big = 10 }")
    model.enqueue_responses(HANDBOOK_REPLY, NEEDS_REPLY, "The code.", JUDGE_REPLY)
    router = environment.create_host().router()
    await router.run("Task")
    rating = get_rating(await router.handbook(), "coder")
    assert (rating["competence"], rating["cost"]) == (0.95, 10 * (INPUT_TOKENS + OUTPUT_TOKENS))


async def test_host_router_denied_agent_is_not_ranked(environment, model):
    write_agent_files(environment)
    environment.write_settings(permissions={"deny": ["Agent(coder)"]})
    router = environment.create_host().router(handbook=make_sample_handbook(), learn=False)
    result = await router.run("Task", PYTHON_NEEDS)
    assert [choice.agent for choice in result.ranking] == ["writer"]


@pytest.mark.parametrize(
    ("tools", "timeout_seconds", "expected_text"),
    [("Read", 30, "concurrent"), ("Read, Edit", 0.5, "sequential")],
)
async def test_host_router_runs_only_read_only_agents_concurrently(
    environment, model, tools, timeout_seconds, expected_text
):
    write_agent_files(environment, f"tools: {tools}")
    barrier = threading.Barrier(2, timeout=timeout_seconds)

    def respond_to_request(request):
        if not request.tools:
            return JUDGE_REPLY
        try:
            barrier.wait()
        except threading.BrokenBarrierError:
            return "sequential"
        return "concurrent"

    model.default_response = respond_to_request
    router = environment.create_host().router(handbook=make_sample_handbook(), top_k=2)
    result = await router.run("Task", PYTHON_NEEDS)
    assert [attempt.text for attempt in result.attempts] == [expected_text] * 2


async def test_fork_with_agent_auto_is_routed(environment, each_model):
    write_agent_files(environment)
    environment.write_skill("build", "Build $ARGUMENTS.", "context: fork\nagent: auto")
    each_model.enqueue_responses(HANDBOOK_REPLY, NEEDS_REPLY, "Built.", JUDGE_REPLY)
    approver = FakeApprover()
    assert (await run_task(environment, "/build a parser", approver)).text == "Built."
    assert any("build" in line and "coder" in line for line in approver.notices.splitlines())
    assert "You are the coder." in each_model.requests[2].system
    assert "Build a parser." in each_model.requests[2].text
    assert read_execution_count(environment, "coder") == 1


async def test_fork_with_agent_auto_cannot_load_itself(environment, model):
    write_agent_files(environment)
    environment.write_skill("build", "Build it.", "context: fork\nagent: auto")
    recursive_call = make_tool_call("load_skill", name="build")
    model.enqueue_responses(HANDBOOK_REPLY, NEEDS_REPLY, recursive_call, "Built.", JUDGE_REPLY)
    assert (await run_task(environment, "/build")).text == "Built."
    assert len(model.requests) == 5
    assert "already" in model.requests[3].tool_results[0]


def test_route_unknown_agent_in_handbook_suggests_correction(environment, model):
    write_agent_files(environment)
    contents = make_handbook(Coder={"python": (1, 1)}, writer={"python": (0.2, 1)})
    environment.write_file("h.json", contents)
    arguments = "Task --handbook h.json --needs python=1 --no-learn".split()
    notes = environment.run_cli("route", *arguments).stderr.splitlines()
    assert any("Coder" in note and "coder" in note for note in notes), notes


@pytest.mark.parametrize("arguments", ["run", "route --handbook h.json --needs python=1"])
def test_approval_prompt_eof_exits_130_without_updating_handbook(environment, model, arguments):
    write_agent_files(environment)
    path = environment.write_file("h.json", make_sample_handbook())
    environment.trust_project()
    model.enqueue_responses(make_tool_call("Bash", command="touch made"))
    controller_fd, terminal_fd = os.openpty()
    command, output = [*SKILLSD, *arguments.split(), "Task"], b""
    with subprocess.Popen(
        command, cwd=environment.repo, stdin=terminal_fd, stderr=terminal_fd
    ) as process:
        os.close(terminal_fd)
        while b"[no]" not in output:
            output += os.read(controller_fd, 4096)
        os.write(controller_fd, b"\x04")  # The prompt handles Ctrl-D as it does Ctrl-C.
        with suppress(OSError):
            while chunk := os.read(controller_fd, 4096):
                output += chunk
    os.close(controller_fd)
    assert process.returncode == 130, output
    assert b"Traceback" not in output
    assert path.read_text() == json.dumps(make_sample_handbook())


def test_route_batch_prints_each_result_before_later_tasks_finish(environment, model):
    write_agent_files(environment)
    environment.write_file("h.json", make_sample_handbook())
    first_result_received = threading.Event()
    model.enqueue_responses(
        "One", lambda request: "Two" if first_result_received.wait(20) else "timeout"
    )
    command = [*SKILLSD, *"route --batch --no-learn --handbook h.json --needs python=1".split()]
    with (
        environment.write_file("tasks", '"A"\n"B"\n').open() as task_file,
        subprocess.Popen(
            command, cwd=environment.repo, stdin=task_file, stdout=subprocess.PIPE
        ) as process,
    ):
        assert json.loads(process.stdout.readline())["text"] == "One"
        first_result_received.set()
        assert json.loads(process.stdout.readline())["text"] == "Two"


@pytest.mark.parametrize(
    ("response", "expected_competence"),
    [(make_tool_call("Nope"), 0.81), (Fault(401), 0.9)],
    ids=["invalid-reply", "outage"],
)
async def test_host_router_failure_lowers_competence_unless_outage(
    environment, model, response, expected_competence
):
    router = environment.create_host().router(None, make_handbook(Explore={"python": (0.9, 1)}))
    model.default_response = response
    with expect_error("agent-failed"):
        await router.run("Task", PYTHON_NEEDS)
    rating = get_rating(await router.handbook(), "Explore")
    assert rating["competence"] == pytest.approx(expected_competence)

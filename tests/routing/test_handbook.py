"""Tests of how routing handbooks are loaded, validated, saved and generated."""

import json
import math
import subprocess
import sys

import pytest

from skillsd import SkillsdError
from tests.support.builders import expect_error
from tests.support.environment import REPOSITORY_ROOT
from tests.support.router_helpers import (
    PYTHON_NEEDS,
    ScriptedModel,
    create_router,
    get_rating,
    make_handbook,
    make_sample_handbook,
)

SAMPLE_JSON = json.dumps(make_sample_handbook())
LEARNER_SCRIPT = """
import asyncio, sys
from tests.support.router_helpers import create_router

router = create_router(sys.argv[1], top_k=3)
asyncio.run(router.run_batch(["Task"] * 10, {"python": 1}, concurrency=2))
"""


def make_handbook_json(**rating_fields):
    """Return the sample handbook as JSON, with `rating_fields` set in its first rating."""
    contents = make_sample_handbook()
    get_rating(contents, "coder").update(rating_fields)
    return json.dumps(contents)


@pytest.fixture
def handbook_path(environment):
    return environment.write_file(environment.root / "handbook.json", SAMPLE_JSON)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
async def test_handbook_update_in_any_encoding_preserves_unknown_keys(handbook_path, encoding):
    contents = make_sample_handbook() | {"owner": "Café"}
    contents["skills"][0]["category"] = None
    contents["agent_profiles"][0]["total_executions"] = 7
    get_rating(contents, "coder").update(execution_count=7, success_count=6, note="mine")
    handbook_path.write_text(json.dumps(contents, ensure_ascii=False), encoding)
    await create_router(handbook_path, policy="greedy").run("Task", PYTHON_NEEDS)
    saved_contents = json.loads(handbook_path.read_bytes())
    rating = get_rating(saved_contents, "coder")
    assert (rating["execution_count"], rating["success_count"], rating["note"]) == (8, 7, "mine")
    get_rating(contents, "coder").update(rating)
    assert saved_contents == {"version": 1, **contents}
    assert await create_router(saved_contents).handbook() == saved_contents
    assert await create_router(handbook_path).handbook() == saved_contents


async def test_handbook_mapping_argument_is_not_mutated():
    contents = make_sample_handbook()
    await create_router(contents).run("Task", PYTHON_NEEDS)
    assert contents == make_sample_handbook()


@pytest.mark.slow
def test_handbook_concurrent_processes_lose_no_update(handbook_path):
    command = [sys.executable, "-c", LEARNER_SCRIPT, handbook_path]
    processes = [subprocess.Popen(command, cwd=REPOSITORY_ROOT) for _ in range(3)]
    assert [process.wait(120) for process in processes] == [0, 0, 0]
    rating = get_rating(json.loads(handbook_path.read_text()), "coder")
    assert rating["execution_count"] == 30
    assert rating["competence"] == pytest.approx(0.5 + 0.45 * 0.9**30)


INVALID_HANDBOOKS = {
    "empty": ("", ["skills"]),
    "truncated": (SAMPLE_JSON[:-9], ["JSON"]),
    "array": ("[]", ["object"]),
    "competence-out-of-range": (
        make_handbook_json(competence=95),
        ["<= 1.0", "agent_profiles[0].skill_profiles[0]"],
    ),
    "competence-string": (make_handbook_json(competence="0,9"), ["competence", "str"]),
    "competence-nan": (make_handbook_json(competence=math.nan), ["competence"]),
    "cost-negative": (make_handbook_json(cost=-1), ["cost"]),
    "cost-infinite": (make_handbook_json(cost=math.inf), ["cost"]),
    "excess-successes": (make_handbook_json(success_count=2), ["coder", "python", "success"]),
    "unknown-ability": (make_handbook_json(skill_name="pyton"), ["pyton", "python"]),
    "duplicate-ability": (make_handbook_json(skill_name="api"), ["api", "coder"]),
    "duplicate-agent": (SAMPLE_JSON.replace("writer", "coder"), ["coder", "agent_profiles"]),
    "no-agents": (json.dumps(make_sample_handbook() | {"agent_profiles": []}), ["0", "agent"]),
    "newer-version": (json.dumps(make_sample_handbook() | {"version": 2}), ["version"]),
}


@pytest.mark.parametrize(
    ("text", "expected_terms"), INVALID_HANDBOOKS.values(), ids=INVALID_HANDBOOKS
)
async def test_handbook_invalid_file_is_reported_and_not_overwritten(
    handbook_path, text, expected_terms
):
    handbook_path.write_text(text)
    with pytest.raises(SkillsdError) as raised:
        await create_router(handbook_path, generate=True).run("Task", PYTHON_NEEDS)
    assert raised.value.code == "invalid-handbook"
    assert str(handbook_path) in raised.value.message
    cause = raised.value.message.replace(str(handbook_path), "")
    assert [term for term in expected_terms if term not in cause] == [], cause
    assert handbook_path.read_text() == text


async def test_handbook_corrupted_during_run_preserves_answer(handbook_path):
    def corrupt_handbook(task):
        handbook_path.write_text("{")
        return "Done"

    router = create_router(handbook_path, agents={"coder": corrupt_handbook})
    result = await router.run("Task", PYTHON_NEEDS)
    assert (result.text, result.problems[0].code) == ("Done", "invalid-handbook")
    assert handbook_path.read_text() == "{"


@pytest.mark.parametrize(
    "response", ["python", '{"needs": {}}', '{"needs": {"rust": 1}}', '{"needs": {"api": -1}}']
)
async def test_router_invalid_inferred_needs_run_no_agent(handbook_path, response):
    tasks = []
    router = create_router(
        handbook_path, agents={"coder": tasks.append}, ask=ScriptedModel(response)
    )
    with expect_error("invalid-reply"):
        await router.run("Task")
    assert tasks == []
    assert handbook_path.read_text() == SAMPLE_JSON


@pytest.mark.parametrize("response", ["Good!", '{"quality": 8}', '{"quality": NaN}', "{}"])
async def test_router_invalid_judgement_returns_answer_without_learning(handbook_path, response):
    router = create_router(handbook_path, ask=ScriptedModel(response), judge=None, max_loops=3)
    result = await router.run("Task", PYTHON_NEEDS)
    assert (result.text, result.quality) == ("coder", None)
    assert [problem.code for problem in result.problems] == ["invalid-reply"]
    assert handbook_path.read_text() == SAMPLE_JSON


@pytest.mark.parametrize(
    "response",
    [
        pytest.param(make_handbook_json(competence=7), id="out-of-range"),
        pytest.param(SAMPLE_JSON.replace("scout", "unknown"), id="unknown-agent"),
        pytest.param('{"skills": [[]]}', id="wrong-type"),
        pytest.param("Sorry", id="prose"),
    ],
)
async def test_handbook_generation_invalid_reply_saves_nothing(tmp_path, response):
    path = tmp_path / "handbook.json"
    with expect_error("invalid-reply"):
        await create_router(path, ask=ScriptedModel(response), generate=True).handbook()
    assert not path.exists()


async def test_handbook_generation_new_agent_uses_existing_cost_units(handbook_path):
    original = make_handbook(coder={"python": (0.81, 4000)}, writer={"python": (0.3, 2000)})
    handbook_path.write_text(json.dumps(original))
    estimates = {"python": (0.5, 1), "css": (0.1, 1)}
    generated_handbook = make_handbook(
        coder=estimates, writer=estimates, scout={"python": (0.6, 1), "css": (0.9, 1)}
    )
    del generated_handbook["skills"][0]
    router = create_router(
        handbook_path, ask=ScriptedModel(json.dumps(generated_handbook)), generate=True
    )
    updated = await router.handbook()
    assert get_rating(updated, "coder") == get_rating(original, "coder")
    assert get_rating(updated, "scout") == {"skill_name": "python", "competence": 0.6, "cost": 3000}
    assert get_rating(updated, "coder", "css")["competence"] == 0.1
    assert json.loads(handbook_path.read_text()) == updated

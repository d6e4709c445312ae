"""Tests that routing scores, rating updates and exploration give the expected values."""

import math

import pytest
from pytest import approx

from skillsd import SkillsdError, Work
from tests.support.builders import expect_error
from tests.support.router_helpers import (
    PYTHON_NEEDS,
    create_router,
    get_rating,
    make_handbook,
    make_judge,
    make_sample_handbook,
)
from tests.support.routing_simulation import Scenario, compute_mean_regrets


async def compute_scores(contents, needs, **options):
    """Return `(agent, score)` for each agent in the handbook `contents`, best first."""
    choices = await create_router(contents, **options).scores("", needs)
    return [(choice.agent, choice.score) for choice in choices]


async def route_to_underrated_agent(policy):
    """Return the results of 150 tasks, for which `scout` is better than `coder` but rated lower."""
    contents = make_handbook(coder={"python": (0.6, 1)}, scout={"python": (0.1, 1)})
    router = create_router(contents, judge=make_judge(coder=0.6, scout=0.95), policy=policy)
    return await router.run_batch(["Task"] * 150, PYTHON_NEEDS)


async def test_scores_default_weights_follow_formula():
    # The `python` costs 3, 1 and 2 normalize to 0, 1 and 0.5. The equal `api` costs normalize to 1.
    assert await compute_scores(make_sample_handbook(), {"python": 0.9, "api": 0.5}) == [
        ("coder", approx((0.5985 + 0.465) / 1.4)),  # (.665 + 0) * .9, (.63 + .3) * .5
        ("writer", approx((0.459 + 0.325) / 1.4)),  # (.21 + .3) * .9, (.35 + .3) * .5
        ("scout", approx((0.513 + 0.255) / 1.4)),  # (.42 + .15) * .9, (.21 + .3) * .5
    ]


async def test_scores_high_cost_weight_ranks_cheapest_first():
    scores = await compute_scores(
        make_sample_handbook(), PYTHON_NEEDS, competence_weight=0.3, cost_weight=0.7
    )
    assert scores == [("writer", 0.79), ("scout", 0.53), ("coder", 0.285)]


async def test_scores_missing_rating_adds_zero_and_ties_keep_order():
    contents = make_handbook(b={"sql": (0.8, 5)}, a={"sql": (0.8, 5)}, c={"css": (1, 9)})
    scores = await compute_scores(contents, {"sql": 3, "css": 1})
    assert scores == [("b", 0.645), ("a", 0.645), ("c", 0.25)]


@pytest.mark.parametrize(
    "needs",
    [{}, {"python": 0}, {"python": -1}, {"python": math.nan}, {"api": math.inf}, {"api": "1"}],
    ids=str,
)
async def test_router_invalid_needs_are_rejected(needs):
    with expect_error("invalid-argument", "weight"):
        await create_router().run("Task", needs)


@pytest.mark.parametrize(
    "options",
    [
        {"cost_weight": 1.5},
        {"competence_weight": math.nan},
        {"cost_weight": 0, "competence_weight": 0},
        {"learning_rate": -0.1},
        {"top_k": 0},
        {"top_k": 1.5},
        {"max_loops": 11},
        {"policy": "random"},
        {"topk": 2},
    ],
    ids=str,
)
def test_router_invalid_option_error_names_option(options):
    with expect_error("invalid-argument", *options):
        create_router(**options)


async def test_learning_competence_follows_moving_average():
    router = create_router(judge=make_judge(coder=0.4), policy="greedy")
    for _ in range(2):
        await router.run("Task", PYTHON_NEEDS)
    original, updated = make_sample_handbook(), await router.handbook()
    rating = get_rating(updated, "coder")
    assert rating["competence"] == approx(0.8455)  # .9 * .95 + .04 = .895, then .9 * .895 + .04
    assert (rating["execution_count"], rating["success_count"], rating["cost"]) == (2, 0, 3)
    assert get_rating(updated, "coder", "api") == get_rating(original, "coder", "api")
    assert updated["agent_profiles"][1:] == original["agent_profiles"][1:]


async def test_learning_measured_cost_rescales_initial_costs():
    measured_costs = iter([6000, 2000])
    router = create_router(
        agents={"coder": lambda task: Work("coder", next(measured_costs))},
        judge=make_judge(coder=1),
    )
    for expected_costs in ([6000, 2000, 4000], [4000, 2000, 4000]):
        await router.run("Task", PYTHON_NEEDS)
        contents = await router.handbook()
        costs = [get_rating(contents, agent)["cost"] for agent in ("coder", "writer", "scout")]
        assert costs == expected_costs


async def test_learning_zero_initial_cost_stays_zero():
    contents = make_handbook(coder={"python": (0.9, 0)}, writer={"python": (0.9, 2)})
    agents = dict.fromkeys(["coder", "writer"], lambda task: Work("Done", 500))
    router = create_router(contents, agents=agents, top_k=2)
    for _ in range(2):
        await router.run("Task", PYTHON_NEEDS)
    updated = await router.handbook()
    assert [get_rating(updated, agent)["cost"] for agent in agents] == [0, 500]


@pytest.mark.slow
async def test_explore_policy_converges_on_underrated_agent():
    results = await route_to_underrated_agent("explore")
    assert results[0].agent == "coder"
    assert {result.agent for result in results[-20:]} == {"scout"}
    reason = next(result.attempts[0].reason for result in results if result.agent == "scout")
    assert "coder" in reason
    assert "0.720" in reason


@pytest.mark.slow
async def test_greedy_policy_never_selects_underrated_agent():
    assert {result.agent for result in await route_to_underrated_agent("greedy")} == {"coder"}


@pytest.mark.slow
@pytest.mark.parametrize("first_answer", [None, "poor"])
async def test_explore_policy_returns_to_best_agent_after_one_failure(first_answer):
    answers = iter([first_answer, *["coder"] * 200])
    router = create_router(
        make_handbook(coder={"python": (0.9, 1)}, scout={"python": (0.7, 1)}),
        agents={"coder": lambda task: next(answers)},
        judge=make_judge(coder=0.9, scout=0.7, poor=0.05),
    )
    results = await router.run_batch(["Task"] * 100, PYTHON_NEEDS)
    if first_answer is None:
        assert results[0].code == "agent-failed"
    else:
        assert results[0].quality == 0.05
    assert {result.agent for result in results[50:]} == {"coder"}


@pytest.mark.slow
async def test_explore_policy_tries_always_failing_agent_at_most_three_times():
    contents = make_handbook(coder={"python": (0.9, 1)}, scout={"python": (0.7, 1)})
    router = create_router(
        contents, agents={"coder": lambda task: None}, judge=make_judge(scout=0.7)
    )
    results = await router.run_batch(["Task"] * 100, PYTHON_NEEDS)
    assert 1 <= sum(isinstance(result, SkillsdError) for result in results) <= 3


@pytest.mark.slow
@pytest.mark.parametrize(
    "scenario",
    [Scenario("random"), Scenario("underrated"), Scenario("rough", noise=None)],
    ids=lambda scenario: scenario.initial_ratings,
)
def test_explore_policy_with_inaccurate_ratings_halves_greedy_regret(scenario):
    explore_regret, greedy_regret = compute_mean_regrets(scenario, range(10))
    assert explore_regret <= greedy_regret / 2


@pytest.mark.slow
def test_explore_policy_with_accurate_ratings_has_low_regret():
    explore_regret, greedy_regret = compute_mean_regrets(Scenario("right"), range(10))
    assert explore_regret <= min(10, greedy_regret + 2)

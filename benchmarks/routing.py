"""The router's overhead for a small and a large handbook, and its simulated regret."""

import asyncio
import json
import random

from skillsd import Router, Worker
lazy from tests.support.routing_simulation import Scenario, compute_mean_regrets

SEEDS = range(40)


def run_benchmark(context):
    for agent_count, ability_count in ((5, 10), (100, 200)):
        measure_routing(context, agent_count, ability_count)
    if context.can_measure_internal("simulated regret, which is not a time"):
        measure_regret(context)


def generate_handbook(agent_names, ability_names):
    """Return a handbook with a random competence and cost for each agent and ability."""
    rng = random.Random(0)

    def generate_profile(name):
        return {"skill_name": name, "competence": rng.random(), "cost": rng.uniform(1, 4)}

    return {
        "skills": [{"name": name, "description": f"About {name}"} for name in ability_names],
        "agent_profiles": [
            {"agent_name": name, "skill_profiles": list(map(generate_profile, ability_names))}
            for name in agent_names
        ],
    }


async def judge_answer(task, answer):
    return 0.5


def measure_routing(context, agent_count, ability_count):
    agent_names = [f"agent{index}" for index in range(agent_count)]
    handbook = generate_handbook(agent_names, [f"s{index}" for index in range(ability_count)])
    path = context.create_home() / "handbook.json"
    path.write_text(json.dumps(handbook))
    router = Router([Worker(name, str) for name in agent_names], path, judge=judge_answer)
    arguments = ["route", "--dry-run", "--handbook", path, "--needs=s1=1", "--needs=s2=2"]
    for label, function in {
        "`route --dry-run`": context.make_cli_runner(*arguments, cwd=context.home),
        "Route and learn, less agent and model": lambda: asyncio.run(router.run("T", {"s1": 1})),
    }.items():
        context.report_median(label, f"{agent_count} agents, {ability_count} abilities", function)


def measure_regret(context):
    # Each goal is the maximum ratio of the default policy's regret to the greedy policy's.
    for name, scenario, goal in (
        ("random start", Scenario("random"), 0.5),
        ("best agent underrated", Scenario("underrated"), 0.5),
        ("right start", Scenario("right"), None),
        ("random start, equal costs", Scenario("random", costs="equal"), 0.5),
        ("random start, measured costs", Scenario("random", costs="measured"), 0.5),
        ("random start, 8 agents and 8 abilities", Scenario("random", 8, 8), 0.5),
        ("random start, pass-or-fail judge", Scenario("random", noise=None), 0.5),
    ):
        regret, greedy_regret = compute_mean_regrets(scenario, SEEDS)
        peer_fields = {"peer": "greedy", "peer_value": greedy_regret, "goal": goal}
        context.report_row(
            f"Simulated regret: {name}", "1,000 tasks", regret, **peer_fields, unit=""
        )

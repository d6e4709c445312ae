"""A seeded routing simulation that uses the real scoring and learning, with no model or agent.

Regret is the score of the best agent minus that of the selected agent, both computed from their
true competence and cost.
"""

import random
from typing import NamedTuple

from skillsd.routing.config import RoutingConfig
from skillsd.routing.estimator import record_run
from skillsd.routing.handbook import parse_handbook
from skillsd.routing.scoring import normalize_weights, rank_agents

_GREEDY_OPTIONS = RoutingConfig(policy="greedy")


class Scenario(NamedTuple):
    """The parameters of a simulation."""

    #: `right`: the true values. `random`: independent of them. `rough`: with a standard deviation
    #: of 0.2 around them. `underrated`: the true values, but 0.1 for each ability's best agent.
    initial_ratings: str
    agent_count: int = 5
    ability_count: int = 4
    #: The standard deviation of the judge's score, or None for a pass-or-fail judge.
    noise: float | None = 0.15
    #: `equal`: all 1. `known`: from 1 to 4, and in the handbook from the start. `measured`: from
    #: 1 to 4, but initially recorded as equal.
    costs: str = "known"
    #: `uniform`: from 0.2 to 0.95. `bimodal`: a quarter of the values high, and the rest low.
    competence_distribution: str = "uniform"


def _clamp_to_unit_interval(value):
    return min(max(value, 0), 1)


def _build_handbook(competences, costs):
    """Return a validated handbook from `competences[agent][ability]` and `costs[agent]`."""
    profiles = [
        {
            "agent_name": agent,
            "skill_profiles": [
                {"skill_name": ability, "competence": competence, "cost": costs[agent]}
                for ability, competence in ratings.items()
            ],
        }
        for agent, ratings in competences.items()
    ]
    skills = [{"name": ability, "description": ""} for ability in next(iter(competences.values()))]
    return parse_handbook({"skills": skills, "agent_profiles": profiles}, "simulation")


def _sample_competence(rng, distribution):
    if distribution == "uniform":
        return rng.uniform(0.2, 0.95)
    if rng.random() < 0.25:
        return rng.betavariate(12, 2)
    return rng.betavariate(3, 6)


def compute_regret(scenario, policy, seed, task_count=1000):
    """Return the total regret of `policy` over `task_count` tasks.

    For one `seed`, every policy gets the same agents, tasks and noise.
    """
    rng = random.Random(seed)
    agents = [f"agent{index}" for index in range(scenario.agent_count)]
    abilities = [f"ability{index}" for index in range(scenario.ability_count)]

    def sample_competences():
        distribution = scenario.competence_distribution
        return {
            agent: {ability: _sample_competence(rng, distribution) for ability in abilities}
            for agent in agents
        }

    true_competences, random_competences = sample_competences(), sample_competences()
    equal_costs = dict.fromkeys(agents, 1)
    if scenario.costs == "equal":
        true_costs = equal_costs
    else:
        true_costs = {agent: rng.uniform(1, 4) for agent in agents}
    true_handbook = _build_handbook(true_competences, true_costs)

    initial_competences = {agent: dict(ratings) for agent, ratings in true_competences.items()}
    match scenario.initial_ratings:
        case "random":
            initial_competences = random_competences
        case "underrated":
            for ability in abilities:
                best_agent = rank_agents(true_handbook, agents, {ability: 1}, _GREEDY_OPTIONS)[
                    0
                ].agent
                initial_competences[best_agent][ability] = 0.1
        case "rough":
            for ratings in initial_competences.values():
                for ability in abilities:
                    ratings[ability] = _clamp_to_unit_interval(rng.gauss(ratings[ability], 0.2))
    measures_cost = scenario.costs == "measured"
    handbook = _build_handbook(initial_competences, equal_costs if measures_cost else true_costs)

    options, total_regret = RoutingConfig(policy=policy), 0.0
    for _ in range(task_count):
        required_abilities = rng.sample(abilities, rng.randint(1, min(3, len(abilities))))
        needs = {ability: rng.uniform(0.2, 1) for ability in required_abilities}
        weights = normalize_weights(needs, handbook)
        judge_error, pass_threshold = rng.gauss(0, 1), rng.random()
        task_size = rng.lognormvariate(0, 0.5)

        agent = rank_agents(handbook, agents, weights, options)[0].agent
        true_ranking = rank_agents(true_handbook, agents, weights, _GREEDY_OPTIONS)
        true_scores = {choice.agent: choice.score for choice in true_ranking}
        total_regret += max(true_scores.values()) - true_scores[agent]

        quality = sum(
            weight * true_competences[agent][ability] for ability, weight in weights.items()
        )
        if scenario.noise is None:
            judged_quality = 1.0 if quality > pass_threshold else 0.0
        else:
            judged_quality = _clamp_to_unit_interval(quality + judge_error * scenario.noise)
        cost = 1000 * true_costs[agent] * task_size if measures_cost else None
        record_run(handbook, agent, weights, judged_quality, cost, options.learning_rate)
    return total_regret


def compute_mean_regrets(scenario, seeds, task_count=1000):
    """Return the mean regret over `seeds` of the `explore` policy, then of the `greedy` policy."""
    return [
        sum(compute_regret(scenario, policy, seed, task_count) for seed in seeds) / len(seeds)
        for policy in ("explore", "greedy")
    ]

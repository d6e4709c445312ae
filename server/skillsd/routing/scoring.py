"""Scoring and ranking of agents for a task, with explanations. It does no I/O."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from skillsd.errors import ErrorCode, SkillsdError
from skillsd.routing.config import RoutingConfig, require_number
from skillsd.routing.estimator import PRIOR_STANDARD_DEVIATION, estimate_competence
from skillsd.routing.handbook import AbilityRating, Handbook
from skillsd.spelling import format_suggestion

#: Each ability that a task needs, and its importance.
AbilityWeights = Mapping[str, float]

# Chosen in the simulation of docs/development/accuracy.md, on seeds that it does not report.
EXPLORATION_COEFFICIENT = 0.05
LOG_COST_STANDARD_DEVIATION = 0.8
#: The run count for an ability at which an untested rating has half its weight.
PRIOR_HALF_WEIGHT_RUNS = 10
_MAX_WEIGHT = 1e9


class Term(NamedTuple):
    """One ability's contribution to an agent's score."""

    ability: str
    #: The ability's fraction of the task's total weight.
    share: float
    competence: float
    #: 1 for the cheapest agent at this ability, and 0 for the most expensive.
    cheapness: float
    #: The execution count, or None if the agent has no rating for the ability.
    runs: int | None


class Choice(NamedTuple):
    """One agent's score for one task, with the terms that it sums."""

    agent: str
    #: The weighted sum of competence and cheapness, without exploration.
    score: float
    #: The score's upper confidence bound, by which `explore` ranks. For `greedy`, equal to `score`.
    promise: float
    terms: list[Term]

    @property
    def score_breakdown(self) -> str:
        """The share, competence, cheapness and run count of each term, as text."""
        return "; ".join(
            f"{term.ability} ({term.share:.0%}): no profile"
            if term.runs is None
            else f"{term.ability} ({term.share:.0%}): competence {term.competence:.2f}, "
            f"cheapness {term.cheapness:.2f}, {term.runs} run{'' if term.runs == 1 else 's'}"
            for term in self.terms
        )

    @property
    def explanation(self) -> str:
        """The score, its upper bound if that differs, and `score_breakdown`, as text."""
        upper_bound = f"{self.promise:.3f}"
        bound_clause = (
            "" if upper_bound == f"{self.score:.3f}" else f", with an upper bound of {upper_bound}"
        )
        return f"Scores {self.score:.3f}{bound_clause}. {self.score_breakdown}."

    def to_json(self) -> dict[str, Any]:
        """Return the fields and `explanation` as a JSON object."""
        terms = [term._asdict() for term in self.terms]
        return {**self._asdict(), "terms": terms, "explanation": self.explanation}


def normalize_weights(needs: AbilityWeights, handbook: Handbook) -> dict[str, float]:
    """Validate `needs` against `handbook` and return its non-zero weights, scaled to sum to 1."""
    for ability, weight in needs.items():
        if ability not in handbook.abilities:
            known_abilities = f" Known abilities: {', '.join(list(handbook.abilities)[:30])}."
            hint = format_suggestion(str(ability), handbook.abilities) or known_abilities
            raise SkillsdError(
                ErrorCode.INVALID_ARGUMENT, f"The handbook has no ability `{ability}`.{hint}"
            )
        require_number(f"The weight of `{ability}`", weight, 0, _MAX_WEIGHT)
    total_weight = math.fsum(needs.values())
    if not total_weight:
        raise SkillsdError(
            ErrorCode.INVALID_ARGUMENT,
            "`needs` must contain a weight above 0; got a total weight of 0.",
        )
    return {
        ability: weight / total_weight for ability, weight in needs.items() if weight / total_weight
    }


class _AbilityStatistics(NamedTuple):
    """Statistics over all candidates' ratings for one ability."""

    min_cost: float
    max_cost: float
    #: The number of standard deviations that an upper confidence bound adds.
    exploration_factor: float
    has_measured_costs: bool
    #: The highest estimated competence.
    max_competence: float
    #: The fraction, from 0 towards 1, by which an untested rating moves to `max_competence`.
    shrinkage: float

    def compute_cheapness(self, cost: float) -> float:
        """Return `cost` on a linear scale from 1 at `min_cost` to 0 at `max_cost`."""
        if math.isclose(self.min_cost, self.max_cost):
            return 1.0
        return min(1 - (cost - self.min_cost) / (self.max_cost - self.min_cost), 1.0)

    def estimate_adjusted_competence(self, rating: AbilityRating | None) -> tuple[float, float]:
        """Return the competence of `rating`, moved towards `max_competence`, and its deviation.

        A low estimate from few runs may reflect a wrong prior or noise, so it moves the most.
        """
        estimate, standard_deviation = estimate_competence(rating)
        relative_variance = min(standard_deviation / PRIOR_STANDARD_DEVIATION, 1.0) ** 2
        return estimate + self.shrinkage * relative_variance * (
            self.max_competence - estimate
        ), standard_deviation

    def compute_cheapness_bound(self, rating: AbilityRating) -> float:
        """Return an upper confidence bound on the cheapness of `rating`.

        The bound keeps one expensive task from excluding an agent permanently.
        """
        standard_deviation = (
            LOG_COST_STANDARD_DEVIATION / math.sqrt(1 + rating.get("cost_count", 0))
            if self.has_measured_costs
            else 0
        )
        return self.compute_cheapness(
            rating["cost"] * math.exp(-self.exploration_factor * standard_deviation)
        )


def _compute_ability_statistics(ratings: list[AbilityRating]) -> _AbilityStatistics:
    costs = [rating["cost"] for rating in ratings] or [0.0]
    run_count = sum(rating.get("execution_count") or 0 for rating in ratings)
    # With no runs, the exploration factor is 0 and the ranking follows the handbook. The factor is
    # unbounded, so no agent is excluded permanently.
    return _AbilityStatistics(
        min(costs),
        max(costs),
        exploration_factor=EXPLORATION_COEFFICIENT * math.log1p(run_count),
        has_measured_costs=any("cost_count" in rating for rating in ratings),
        max_competence=max((estimate_competence(rating)[0] for rating in ratings), default=0.0),
        shrinkage=run_count / (run_count + PRIOR_HALF_WEIGHT_RUNS),
    )


def rank_agents(
    handbook: Handbook, agents: Sequence[str], needs: AbilityWeights, options: RoutingConfig
) -> list[Choice]:
    """Rank `agents` for `needs` by `options.policy`, best first. Ties keep their input order."""
    shares = normalize_weights(needs, handbook)
    statistics_by_ability = {
        ability: _compute_ability_statistics(handbook.list_ratings(ability, agents))
        for ability in shares
    }
    choices = []
    for agent in agents:
        ratings = handbook.ratings[agent]
        terms = [
            _build_term(name, shares[name], ratings.get(name), statistics_by_ability[name])
            for name in shares
        ]
        competence = sum(term.share * term.competence for term in terms)
        score = _compute_weighted_score(
            competence, sum(term.share * term.cheapness for term in terms), options
        )
        is_exploring = options.policy == "explore"
        upper_bound = (
            _compute_weighted_score(
                *_compute_upper_bounds(ratings, shares, statistics_by_ability), options
            )
            if is_exploring
            else score
        )
        choices.append(Choice(agent, score, upper_bound, terms))
    return sorted(choices, key=lambda choice: (-choice.promise, -choice.score))


def compute_greedy_scores(
    handbook: Handbook, agents: Sequence[str], needs: AbilityWeights, options: RoutingConfig
) -> list[Choice]:
    return rank_agents(handbook, agents, needs, options._replace(policy="greedy"))


def _compute_weighted_score(competence: float, cheapness: float, options: RoutingConfig) -> float:
    return round(options.competence_weight * competence + options.cost_weight * cheapness, 12)


def _build_term(
    ability: str, share: float, rating: AbilityRating | None, statistics: _AbilityStatistics
) -> Term:
    if rating is None:
        return Term(ability, share, 0.0, 0.0, None)
    run_count = rating.get("execution_count") or 0
    return Term(
        ability,
        share,
        rating["competence"],
        statistics.compute_cheapness(rating["cost"]),
        run_count,
    )


def _compute_upper_bounds(
    ratings: Mapping[str, AbilityRating],
    shares: AbilityWeights,
    statistics_by_ability: Mapping[str, _AbilityStatistics],
) -> tuple[float, float]:
    """Return upper confidence bounds on the competence and cheapness of an agent's `ratings`."""
    expected_competence = cheapness = 0.0
    margins = []
    for ability, share in shares.items():
        rating, statistics = ratings.get(ability), statistics_by_ability[ability]
        estimate, standard_deviation = statistics.estimate_adjusted_competence(rating)
        expected_competence += share * estimate
        margins.append(share * standard_deviation * statistics.exploration_factor)
        if rating:
            cheapness += share * statistics.compute_cheapness_bound(rating)
    # Not capped at 1: if several bounds exceed 1, the highest must still rank first.
    return expected_competence + math.hypot(*margins), cheapness

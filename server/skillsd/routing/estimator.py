"""Updates of a handbook's competence and cost estimates from judged runs."""

import math
from collections.abc import Mapping

from skillsd.routing.handbook import MAX_COST, AbilityRating, Handbook

#: The minimum quality at which a run counts as a success.
SUCCESS_THRESHOLD = 0.5
# Standard deviations of a prior competence, of a judged quality, and of competence drift per run.
PRIOR_STANDARD_DEVIATION = 0.35
GRADE_STANDARD_DEVIATION = 0.2
DRIFT_STANDARD_DEVIATION = 0.003
# A quality of exactly 0 or 1, which includes a crash, is a noisier observation than a grade.
PASS_FAIL_STANDARD_DEVIATION = 0.5
# A negative residual adds this fraction of its square to the observation variance, so one low
# outlier lowers the estimate less. A high outlier leads to more runs, which soon correct it.
OUTLIER_VARIANCE_FACTOR = 0.25
# The effective sample size of the moving average at the default learning rate.
_EFFECTIVE_SAMPLE_SIZE = 19


def estimate_competence(rating: AbilityRating | None) -> tuple[float, float]:
    """Return the estimated competence for `rating` and its standard deviation."""
    if rating is None:
        return 0.0, PRIOR_STANDARD_DEVIATION
    standard_deviation = rating.get("doubt")
    if standard_deviation is None:
        run_count = min(rating.get("execution_count") or 0, _EFFECTIVE_SAMPLE_SIZE)
        standard_deviation = (
            PRIOR_STANDARD_DEVIATION**-2 + run_count * GRADE_STANDARD_DEVIATION**-2
        ) ** -0.5
    return _clamp_to_unit_interval(
        rating["competence"] + rating.get("correction", 0.0)
    ), standard_deviation


def record_run(
    handbook: Handbook,
    agent: str,
    shares: Mapping[str, float],
    quality: float,
    cost: float | None,
    learning_rate: float,
) -> None:
    """Update the ratings of `agent` for the abilities in `shares` with `quality` and `cost`.

    Competence is a moving average with `learning_rate`. By default it needs 22 runs to remove 90%
    of an initial error, and it attributes the full result to each ability. A Kalman filter
    therefore maintains a separate `correction`, which the `explore` policy uses.
    """
    ratings = {ability: _get_or_add_rating(handbook, agent, ability) for ability in shares}
    estimates = {ability: estimate_competence(rating) for ability, rating in ratings.items()}
    residual = quality - sum(shares[name] * estimates[name][0] for name in shares)
    outlier_variance = OUTLIER_VARIANCE_FACTOR * min(residual, 0) ** 2
    observation_variance = (
        PASS_FAIL_STANDARD_DEVIATION**2
        if quality in (0, 1)
        else GRADE_STANDARD_DEVIATION**2 + outlier_variance
    )
    residual_variance = observation_variance + sum(
        (shares[name] * estimates[name][1]) ** 2 for name in shares
    )
    for ability, rating in ratings.items():
        (estimate, standard_deviation), share = estimates[ability], shares[ability]
        kalman_gain = share * standard_deviation**2 / residual_variance
        rating["competence"] = _clamp_to_unit_interval(
            (1 - learning_rate) * rating["competence"] + learning_rate * quality
        )
        rating["correction"] = (
            _clamp_to_unit_interval(estimate + kalman_gain * residual) - rating["competence"]
        )
        rating["doubt"] = min(
            math.sqrt(
                standard_deviation**2 * (1 - kalman_gain * share) + DRIFT_STANDARD_DEVIATION**2
            ),
            1.0,
        )
        rating["execution_count"] = (rating.get("execution_count") or 0) + 1
        success_count = rating.get("success_count") or 0
        rating["success_count"] = (
            success_count + 1 if quality >= SUCCESS_THRESHOLD else success_count
        )
        if cost:
            _record_cost(rating, handbook.list_ratings(ability), cost, learning_rate)


def _get_or_add_rating(handbook: Handbook, agent: str, ability: str) -> AbilityRating:
    """Return the rating of `agent` for `ability`, adding one if it is missing.

    A new rating scores the same as a missing one: zero competence and the highest cost.
    """
    if ability in handbook.ratings[agent]:
        return handbook.ratings[agent][ability]
    max_cost = max((rating["cost"] for rating in handbook.list_ratings(ability)), default=1.0)
    return handbook.add_rating(
        agent, AbilityRating(skill_name=ability, competence=0.0, cost=max_cost)
    )


def _record_cost(
    rating: AbilityRating, ability_ratings: list[AbilityRating], cost: float, learning_rate: float
) -> None:
    """Move the cost in `rating` towards `cost`. `ability_ratings` covers all agents."""
    if not any("cost_count" in other_rating for other_rating in ability_ratings):
        # Initial costs have an arbitrary unit. The first measurement rescales all, keeping ratios.
        if initial_cost := rating["cost"]:
            for other_rating in ability_ratings:
                other_rating["cost"] = min(other_rating["cost"] * cost / initial_cost, MAX_COST)
        elif any(other_rating["cost"] for other_rating in ability_ratings):
            return
        else:
            for other_rating in ability_ratings:
                other_rating["cost"] = cost
    if rating["cost"]:  # a configured cost of 0, as for a local model, ignores token usage
        cost_count = rating["cost_count"] = rating.get("cost_count", 0) + 1
        rating["cost"] += max(learning_rate, 1 / cost_count) * (cost - rating["cost"])


def _clamp_to_unit_interval(value: float) -> float:
    return min(max(value, 0.0), 1.0)

"""The 95% confidence interval of the difference between two arms, paired by case."""

from collections.abc import Sequence
from math import sqrt
from statistics import NormalDist, fmean, variance
from typing import NamedTuple

_NORMAL_QUANTILE = NormalDist().inv_cdf(0.975)
#: Where the series in `compute_t_quantile` is inaccurate, by degrees of freedom.
_SMALL_SAMPLE_T_QUANTILES = {1: 12.706, 2: 4.303, 3: 3.182, 4: 2.776, 5: 2.571}

#: The scores, from 0 to 1, of one case's runs with the skill and of its baseline runs.
type ScorePair = tuple[Sequence[float], Sequence[float]]


class Difference(NamedTuple):
    """The mean over cases of the difference between the arms, and its interval."""

    delta: float
    low: float
    high: float


def compute_t_quantile(degrees_of_freedom: int) -> float:
    """Return the 97.5th percentile of Student's t distribution (Cornish-Fisher expansion)."""
    if degrees_of_freedom in _SMALL_SAMPLE_T_QUANTILES:
        return _SMALL_SAMPLE_T_QUANTILES[degrees_of_freedom]
    z = _NORMAL_QUANTILE
    coefficients = (
        z,
        (z**3 + z) / 4,
        (5 * z**5 + 16 * z**3 + 3 * z) / 96,
        (3 * z**7 + 19 * z**5 + 17 * z**3 - 15 * z) / 384,
    )
    return sum(value / degrees_of_freedom**power for power, value in enumerate(coefficients))


def estimate_difference(pairs: Sequence[ScorePair]) -> Difference:
    """Return the difference for `pairs`, in which every arm has at least one score.

    The interval is the union of two. One reflects the variation between runs, and stays wide when
    a few runs happen to agree. The other is the paired t interval, which reflects the variation
    between cases.
    """
    deltas = [fmean(scores) - fmean(baseline_scores) for scores, baseline_scores in pairs]
    delta = fmean(deltas)
    center, margin = _estimate_run_interval(pairs)
    case_margin = 0.0
    if len(deltas) > 1:
        case_margin = compute_t_quantile(len(deltas) - 1) * sqrt(variance(deltas) / len(deltas))
    low, high = min(center - margin, delta - case_margin), max(center + margin, delta + case_margin)
    return Difference(delta, max(low, -1.0), min(high, 1.0))


def _estimate_run_interval(pairs: Sequence[ScorePair]) -> tuple[float, float]:
    """Return the center and margin of the interval for the variation between runs.

    Each arm gets one extra score of 0 and one of 1, divided among the cases. This extends the
    Agresti-Caffo interval as Price and Bonett (2004) do for a sum of proportions.
    """
    weight = 1 / len(pairs)
    center, total_variance, degrees_of_freedom = 0.0, 0.0, 4
    for pair in pairs:
        for sign, scores in zip((1, -1), pair, strict=True):
            count = len(scores) + 2 * weight
            mean = (sum(scores) + weight) / count
            squares = sum((score - mean) ** 2 for score in scores)
            squares += weight * (mean**2 + (1 - mean) ** 2)
            center += sign * mean
            total_variance += squares / max(count - 1, 1) / count
            degrees_of_freedom += len(scores) - 1
    return center * weight, compute_t_quantile(degrees_of_freedom) * sqrt(total_variance) * weight

"""Tests of the confidence interval and the verdict."""

import random
from statistics import fmean

import pytest

from skillsd.evaluation.intervals import compute_t_quantile, estimate_difference
from skillsd.evaluation.results import CaseResult, RunRecord, compare_arms

TRIAL_COUNT = 400
#: Each returns one case's probability of passing with the skill and without it.
EFFECTS = {
    "none": lambda rng: (rng.random(),) * 2,
    "constant": lambda rng: (0.8, 0.4),
    "near-ceiling": lambda rng: (0.99, 0.85),
    "varied": lambda rng: (rng.random(), rng.random() ** 0.5),
}


@pytest.mark.parametrize("effect", EFFECTS)
@pytest.mark.parametrize(
    ("case_count", "run_count", "grader_count"), [(1, 10, 1), (3, 3, 1), (10, 3, 4), (20, 1, 1)]
)
def test_interval_covers_the_true_difference(effect, case_count, run_count, grader_count):
    rng, covered_count = random.Random(17), 0

    def draw_scores(probability):
        return [
            rng.binomialvariate(grader_count, probability) / grader_count for _ in range(run_count)
        ]

    for _ in range(TRIAL_COUNT):
        cases = [EFFECTS[effect](rng) for _ in range(case_count)]
        _, low, high = estimate_difference([tuple(map(draw_scores, case)) for case in cases])
        covered_count += low <= fmean(first - second for first, second in cases) <= high
    assert covered_count / TRIAL_COUNT >= 0.93


def test_interval_is_narrow_when_only_the_difficulty_of_cases_varies():
    pairs = [([index / 40 + 0.2] * 3, [index / 40] * 3) for index in range(30)]
    delta, low, high = estimate_difference(pairs)
    assert delta == pytest.approx(0.2) and 0.15 < low < high < 0.25


@pytest.mark.parametrize(("degrees", "expected"), [(6, 2.447), (10, 2.228), (100, 1.984)])
def test_t_quantile_matches_published_tables(degrees, expected):
    assert compute_t_quantile(degrees) == pytest.approx(expected, abs=0.003)


def make_result(with_scores, without_scores):
    with_runs, without_runs = (
        [RunRecord(score, "" if score is not None else "Timeout") for score in scores]
        for scores in (with_scores, without_scores)
    )
    return CaseResult(None, (len(with_runs), len(without_runs)), with_runs, without_runs)


@pytest.mark.parametrize(
    ("case_count", "with_scores", "without_scores", "expected_verdict"),
    [
        (1, [1] * 4, [0] * 4, "inconclusive"),
        (2, [1] * 3, [0] * 3, "better"),
        (2, [0] * 3, [1] * 3, "worse"),
        (3, [1] * 3, [1] * 3, "inconclusive"),
        (20, [1] * 3, [1] * 3, "no_difference"),
        (20, [1, 1, None], [0] * 3, "inconclusive"),
    ],
)
def test_verdict_requires_enough_complete_runs(
    case_count, with_scores, without_scores, expected_verdict
):
    results = [make_result(with_scores, without_scores)] * case_count
    assert compare_arms(results).verdict == expected_verdict


def test_case_with_scores_in_one_arm_only_affects_neither_mean():
    comparison = compare_arms([make_result([0.5], [0.5]), make_result([1], [None])])
    assert comparison[:3] == (0.5, 0.5, 0)

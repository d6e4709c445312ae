"""The records of runs, and the scores, differences and verdicts computed from them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from statistics import fmean
from typing import Any, Literal, NamedTuple

import msgspec

from skillsd.errors import Problem, SkillsdError
from skillsd.evaluation.cases import Case
from skillsd.evaluation.graders import Grade
from skillsd.evaluation.intervals import estimate_difference
from skillsd.evaluation.runner import Step
from skillsd.system.text import replace_surrogates

#: With fewer scored runs in either arm, every result is inconclusive.
MIN_CONCLUSIVE_RUN_COUNT = 5
#: Runs may not fail at random, so a result that lacks more than this fraction is inconclusive.
MAX_MISSING_FRACTION = 0.2
#: An interval within this distance of zero shows that there is no difference of note.
EQUIVALENCE_MARGIN = 0.1

type Verdict = Literal["better", "worse", "no_difference", "inconclusive"]
type StopReason = Literal["", "token_budget", "repeated_errors"]


class RunRecord(msgspec.Struct):
    """One run. It has a `score` or an `error`, never both."""

    score: float | None = None
    error: str = ""
    error_code: str = ""
    grades: list[Grade] = []
    skill_loaded: bool = False
    answer: str = ""
    steps: list[Step] = []
    #: The agent's input and output tokens.
    tokens: int = 0
    judge_tokens: int = 0
    seconds: float = 0.0
    #: Whether an earlier evaluation made the run.
    reused: bool = False

    def set_error(self, error: SkillsdError | OSError) -> None:
        failure = SkillsdError.from_os_error(error) if isinstance(error, OSError) else error
        self.error, self.error_code = replace_surrogates(failure.message), str(failure.code)

    def to_json(self) -> dict[str, Any]:
        fields: dict[str, Any] = msgspec.to_builtins(self)
        del fields["steps"]
        return fields


class ArmSummary(NamedTuple):
    """The totals of one arm. A mean is None if the arm has no scored run."""

    scored_runs: int
    errors: int
    #: The fraction of scored runs in which the skill was loaded.
    load_rate: float | None
    mean_tokens: float | None
    mean_seconds: float | None


class Comparison(NamedTuple):
    """The scores of both arms, from 0 to 1, and what can be concluded from them."""

    with_skill: float | None
    without_skill: float | None
    delta: float | None
    confidence_interval: tuple[float, float] | None
    verdict: Verdict
    #: The verdict as a sentence, with its reason.
    explanation: str
    with_arm: ArmSummary
    without_arm: ArmSummary

    def to_json(self) -> dict[str, Any]:
        interval = self.confidence_interval and list(self.confidence_interval)
        arms = {"with_arm": self.with_arm._asdict(), "without_arm": self.without_arm._asdict()}
        return self._asdict() | arms | {"confidence_interval": interval}


@dataclass
class CaseResult:
    case: Case
    #: The number of runs planned for the arm with the skill and for the baseline.
    planned_counts: tuple[int, int]
    with_runs: list[RunRecord] = field(default_factory=list)
    without_runs: list[RunRecord] = field(default_factory=list)

    @cached_property
    def comparison(self) -> Comparison:
        """The comparison of this case alone. Read it only after the runs have finished."""
        return compare_arms([self])

    @property
    def errors(self) -> list[str]:
        return [run.error for run in (*self.with_runs, *self.without_runs) if run.error]

    def to_json(self) -> dict[str, Any]:
        runs = {"with_skill": self.with_runs, "without_skill": self.without_runs}
        return {
            **describe_case(self.case),
            **self.comparison.to_json(),
            "runs": {arm: [run.to_json() for run in records] for arm, records in runs.items()},
        }


def describe_case(case: Case) -> dict[str, Any]:
    return {
        "name": case.name,
        "kind": case.kind,
        "subject": case.subject.name,
        "path": case.path,
        "line": case.line,
        "prompt": case.prompt,
        "skipped": case.skip_reason or None,
    }


def _list_scores(runs: Sequence[RunRecord]) -> list[float]:
    return [run.score for run in runs if run.score is not None]


def _compute_mean(values: Sequence[float]) -> float | None:
    return fmean(values) if values else None


def _summarize_arm(runs: Sequence[RunRecord]) -> ArmSummary:
    scored_runs = [run for run in runs if run.score is not None]
    return ArmSummary(
        len(scored_runs),
        len(runs) - len(scored_runs),
        _compute_mean([run.skill_loaded for run in scored_runs]),
        _compute_mean([run.tokens for run in scored_runs]),
        _compute_mean([run.seconds for run in scored_runs]),
    )


def compare_arms(results: Sequence[CaseResult]) -> Comparison:
    """Compare the arms of `results`, weighting cases equally.

    Only cases with a score in both arms count, so that both means cover the same cases.
    """
    scores = [(_list_scores(case.with_runs), _list_scores(case.without_runs)) for case in results]
    pairs = [pair for pair in scores if all(pair)]
    arms = (
        _summarize_arm([run for case in results for run in case.with_runs]),
        _summarize_arm([run for case in results for run in case.without_runs]),
    )
    if not pairs:
        with_skill = _compute_mean([fmean(values) for values, _ in scores if values])
        explanation = "Inconclusive: no case has a scored run in both arms."
        return Comparison(with_skill, None, None, None, "inconclusive", explanation, *arms)
    delta, low, high = estimate_difference(pairs)
    run_count = min(sum(len(pair[index]) for pair in pairs) for index in (0, 1))
    planned_count = sum(case.planned_counts[0] for case in results)
    return Comparison(
        fmean(fmean(values) for values, _ in pairs),
        fmean(fmean(values) for _, values in pairs),
        delta,
        (low, high),
        *_decide_verdict(low, high, run_count, planned_count),
        *arms,
    )


def _decide_verdict(
    low: float, high: float, run_count: int, planned_count: int
) -> tuple[Verdict, str]:
    if run_count < planned_count * (1 - MAX_MISSING_FRACTION):
        return "inconclusive", (
            f"Inconclusive: only {run_count} of the {planned_count} planned runs of one arm "
            "could be compared. Run the evaluation again to complete them."
        )
    if run_count < MIN_CONCLUSIVE_RUN_COUNT:
        return "inconclusive", (
            f"Inconclusive: each arm needs at least {MIN_CONCLUSIVE_RUN_COUNT} runs; "
            f"got {run_count}. Add cases, or increase `--runs`."
        )
    if low > 0:
        return "better", "Better than the baseline: the 95% interval is above zero."
    if high < 0:
        return "worse", "Worse than the baseline: the 95% interval is below zero."
    if max(-low, high) <= EQUIVALENCE_MARGIN:
        return "no_difference", f"No difference: the 95% interval is within ±{EQUIVALENCE_MARGIN}."
    return "inconclusive", (
        "Inconclusive: the 95% interval includes zero. More cases or runs would narrow it."
    )


class Thresholds(NamedTuple):
    """The requirements that decide the exit code. None disables one."""

    min_delta: float | None = None
    min_score: float | None = None
    #: Whether `min_delta` applies to the lower end of a conclusive interval.
    uses_lower_bound: bool = False


class EvaluationResult(msgspec.Struct, dict=True):
    """The result of `Host.evaluate`."""

    target: str
    #: The agent's version and model.
    runner: str
    #: The git ref of the baseline, or empty if the baseline has no skill.
    against: str
    judge_model: str
    thresholds: Thresholds
    cases: list[CaseResult]
    errors: list[Problem]
    warnings: list[Problem]
    stop_reason: StopReason = ""
    #: The tokens that this evaluation spent, including the judge's and without reused runs.
    spent_tokens: int = 0
    seconds: float = 0.0

    def list_cases(self, kind: str) -> list[CaseResult]:
        """Return the cases of `kind` that were not skipped."""
        return [
            result for result in self.cases if result.case.kind == kind and result.planned_counts[0]
        ]

    @cached_property
    def comparison(self) -> Comparison:
        """The comparison of the answer cases."""
        return compare_arms(self.list_cases("answer"))

    @cached_property
    def triggers(self) -> Comparison | None:
        """The comparison of the trigger cases, whose score is the rate of correct decisions."""
        cases = self.list_cases("trigger")
        return compare_arms(cases) if cases else None

    def list_failures(self) -> list[str]:
        """Return the reasons that the evaluation fails in CI."""
        error_count = sum(len(result.errors) for result in self.cases)
        conditions = {
            f"Malformed cases or files: {len(self.errors)}.": self.errors,
            f"Runs that ended in an error: {error_count}. Run again to retry them.": error_count,
            "The token budget is spent. Run again to resume.": self.stop_reason == "token_budget",
            "Stopped after repeated errors.": self.stop_reason == "repeated_errors",
        }
        failures = [message for message, condition in conditions.items() if condition]
        return failures + self.list_unmet_thresholds()

    def list_unmet_thresholds(self) -> list[str]:
        """Return a message for each minimum score or difference that the result misses."""
        min_delta, min_score, uses_lower_bound = self.thresholds
        groups = {"score": self.comparison} if self.list_cases("answer") else {}
        groups |= {"trigger score": self.triggers} if self.triggers else {}
        checks = [(label, group.with_skill, min_score) for label, group in groups.items()]
        primary_group = next(iter(groups.values()), self.comparison)
        if not uses_lower_bound:
            checks.append(("difference", primary_group.delta, min_delta))
        else:
            interval = primary_group.confidence_interval
            checks.append(("lower bound of the difference", interval and interval[0], min_delta))
        return [
            f"The {label} must be at least {minimum:g}; "
            f"got {'no value' if value is None else format(value, '.3f')}."
            for label, value, minimum in checks
            if minimum is not None and (value is None or round(value, 9) < minimum)
        ]

    def to_json(self) -> dict[str, Any]:
        """Return the object that `skillsd eval --json` prints."""
        failures = self.list_failures()
        return {
            **self.comparison.to_json(),
            "triggers": self.triggers and self.triggers.to_json(),
            "passed": not failures,
            "failures": failures,
            "stop_reason": self.stop_reason or None,
            "runner": self.runner,
            "judge_model": self.judge_model or None,
            "against": self.against or None,
            "spent_tokens": self.spent_tokens,
            "seconds": self.seconds,
            "cases": [result.to_json() for result in self.cases],
            "errors": [problem._asdict() for problem in self.errors],
            "warnings": [problem._asdict() for problem in self.warnings],
        }

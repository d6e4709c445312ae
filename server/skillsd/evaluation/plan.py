"""Selects the cases to run and counts their runs, without calling a model."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

import msgspec

from skillsd.errors import ErrorCode, Problem, SkillsdError
from skillsd.evaluation.cases import MAX_RUN_COUNT, Case, Subject, Suite
from skillsd.evaluation.judge import count_judge_calls
from skillsd.evaluation.results import Thresholds, describe_case
from skillsd.evaluation.runner import Runner

MAX_CONCURRENCY = 32
TRUST_REMEDY = "Review it, then run `skillsd trust` there or pass `--trust`."
_MAX_TIMEOUT_SECONDS = 86_400


class EvaluationOptions(NamedTuple):
    """The options of `Host.evaluate`, which are those of `skillsd eval`."""

    #: Runs for each case and arm. None selects the case's own number, or 3.
    runs: int | None = None
    #: The git ref of the baseline. If empty, the baseline has no skill.
    against: str = ""
    #: Globs for case names. If empty, every name matches.
    case_patterns: Sequence[str] = ()
    tags: Sequence[str] = ()
    #: The directory of cases in each skill or plugin, if it is not `evals`.
    eval_dir: str = ""
    model: str | None = None
    judge_model: str | None = None
    concurrency: int = 4
    #: Overrides the timeout of each run.
    timeout_seconds: float | None = None
    #: No run starts once this many tokens are spent.
    token_budget: int | None = None
    #: Whether to ignore stored runs.
    fresh: bool = False
    #: Whether to trust the target for this evaluation only.
    trust: bool = False
    min_delta: float | None = None
    min_score: float | None = None
    #: Whether `min_delta` applies to the lower end of the confidence interval.
    lower_bound: bool = False

    @property
    def thresholds(self) -> Thresholds:
        return Thresholds(self.min_delta, self.min_score, self.lower_bound)

    def check_ranges(self) -> None:
        """Raise `invalid-argument` if a number or path is outside its range."""
        if os.path.isabs(self.eval_dir) or ".." in re.split(r"[/\\]", self.eval_dir):
            message = (
                f"`eval_dir` must be a relative path without `..`; got {self.eval_dir!r:.100}."
            )
            raise SkillsdError(ErrorCode.INVALID_ARGUMENT, message)
        ranges = {
            "runs": (1, MAX_RUN_COUNT),
            "concurrency": (1, MAX_CONCURRENCY),
            "timeout_seconds": (0.001, _MAX_TIMEOUT_SECONDS),
            "token_budget": (1, 10**15),
            "min_delta": (-1, 1),
            "min_score": (0, 1),
        }
        for name, (minimum, maximum) in ranges.items():
            if (value := getattr(self, name)) is not None and not minimum <= value <= maximum:
                message = f"`{name}` must be from {minimum} to {maximum:,}; got {value}."
                raise SkillsdError(ErrorCode.INVALID_ARGUMENT, message)


class EvaluationPlan(msgspec.Struct):
    """The result of `Host.plan_evaluation`."""

    target: str
    #: Its cases are the selected ones, with the options applied.
    suite: Suite
    options: EvaluationOptions
    trusted_subjects: set[Subject]

    def count_runs(self, case: Case) -> tuple[int, int]:
        """Return the number of runs of `case` with the skill and for the baseline.

        A skill that is absent cannot trigger, so a trigger case has a baseline only at a git ref.
        """
        if case.skip_reason:
            return 0, 0
        has_baseline = case.kind == "answer" or self.options.against
        return case.run_count, case.run_count if has_baseline else 0

    def count_calls(self, cases: Sequence[Case]) -> dict[str, int]:
        """Return the model calls of `cases`. An agent run counts as one, whatever its turns."""
        agent_runs = sum(sum(self.count_runs(case)) for case in cases)
        judge_calls = sum(
            sum(self.count_runs(case)) * count_judge_calls(case.graders) for case in cases
        )
        return {
            "agent_runs": agent_runs,
            "judge_calls": judge_calls,
            "model_calls": agent_runs + judge_calls,
        }

    def list_subjects(self) -> list[Subject]:
        """Return the subjects of the cases that are not skipped."""
        cases = self.suite.cases
        return list(dict.fromkeys(case.subject for case in cases if not case.skip_reason))

    def list_warnings(self) -> list[Problem]:
        """Return the suite's warnings, and one for each untrusted source."""
        subjects = (item for item in self.list_subjects() if item not in self.trusted_subjects)
        message = "It is not trusted, so its skills' commands, scripts and hooks do not run."
        roots = dict.fromkeys(subject.source_root for subject in subjects)
        return self.suite.warnings + [Problem(root, f"{message} {TRUST_REMEDY}") for root in roots]

    def iter_skip_warnings(self) -> Iterator[Problem]:
        """Yield a warning for each case that is skipped, with the reason."""
        for case in self.suite.cases:
            if case.skip_reason:
                yield Problem(case.path, f"The case is skipped. {case.skip_reason}", case.line)

    def to_json(self) -> dict[str, Any]:
        """Return the object that `skillsd eval --dry-run --json` prints."""
        cases = [
            describe_case(case)
            | {"graders": [grader.name for grader in case.graders]}
            | self.count_calls([case])
            for case in self.suite.cases
        ]
        return {
            "cases": cases,
            **self.count_calls(self.suite.cases),
            "errors": [problem._asdict() for problem in self.suite.errors],
            "warnings": [problem._asdict() for problem in self.list_warnings()],
        }


def create_plan(
    target: str,
    suite: Suite,
    options: EvaluationOptions,
    runner: Runner | None,
    is_trusted: Callable[[Subject], bool],
) -> EvaluationPlan:
    """Apply `options` to the cases of `suite`. Raise `no-cases` if there is nothing to report."""
    if not suite.cases and not suite.errors:
        hint = f" {suite.warnings[0]}" if suite.warnings else ""
        message = f"{target} has no evaluation cases. Add evals/evals.json to the skill.{hint}"
        raise SkillsdError(ErrorCode.NO_CASES, message)
    cases = [case for case in suite.cases if _is_selected(case, options)]
    if suite.cases and not cases:
        filters = ", ".join([*options.case_patterns, *options.tags])
        message = f"No case of {target} matches {filters}. List the cases with `--dry-run`."
        raise SkillsdError(ErrorCode.NO_CASES, message)
    subjects = dict.fromkeys(case.subject for case in cases)
    trusted_subjects = {subject for subject in subjects if options.trust or is_trusted(subject)}
    suite.cases = [
        _apply_options(case, options, runner, case.subject in trusted_subjects) for case in cases
    ]
    if runner:
        suite.warnings += _iter_option_warnings(cases, runner)
    return EvaluationPlan(target, suite, options, trusted_subjects)


def _iter_option_warnings(cases: Sequence[Case], runner: Runner) -> Iterator[Problem]:
    """Yield one warning for each option that some of `cases` set and `runner` cannot apply."""
    for name in (*runner.unsupported_options, "mocks"):
        paths = [
            case.path for case in cases if case.kind == "answer" and getattr(case.options, name)
        ]
        if paths:
            message = (
                f"The runner {runner.name} cannot apply `{name}`. Affected cases: {len(paths)}."
            )
            yield Problem(paths[0], message)


def _is_selected(case: Case, options: EvaluationOptions) -> bool:
    names = (case.name, case.name.removeprefix(f"{case.subject.name}/"))
    patterns = options.case_patterns or ["*"]
    has_tag = not options.tags or any(tag in case.tags for tag in options.tags)
    return has_tag and any(fnmatchcase(name, pattern) for name in names for pattern in patterns)


def _apply_options(
    case: Case, options: EvaluationOptions, runner: Runner | None, is_trusted: bool
) -> Case:
    skip_reason = case.skip_reason
    if case.requires_builtin_agent and runner:
        skip_reason = "Only the built-in agent supports `history_file` and mocks. Omit `--runner`."
    if case.setup_script and not is_trusted and not skip_reason:
        skip_reason = "Its set-up script requires trust. Run `skillsd trust`, or pass `--trust`."
    timeout_seconds = options.timeout_seconds or case.options.timeout_seconds
    return case._replace(
        run_count=options.runs or case.run_count,
        options=case.options._replace(timeout_seconds=timeout_seconds),
        skip_reason=skip_reason,
    )

"""Runs a plan concurrently, within the token budget, and reuses the runs that are stored."""

import asyncio
import os
import time
from collections import Counter
from collections.abc import Callable, Iterator
from typing import NamedTuple

from skillsd.errors import ErrorCode, Problem, SkillsdError
from skillsd.evaluation import judge
from skillsd.evaluation.arms import ArmBuilder, StagedArm
from skillsd.evaluation.cases import SKILL_TOOL, Case, Subject
from skillsd.evaluation.execution import RunJob, execute_run
from skillsd.evaluation.file_sets import FileSetHasher, hash_file, list_files, resolve_git_ref
from skillsd.evaluation.judge_model import JudgeModel
from skillsd.evaluation.plan import TRUST_REMEDY, EvaluationPlan
from skillsd.evaluation.results import CaseResult, EvaluationResult, RunRecord
from skillsd.evaluation.run_workspace import list_input_files
from skillsd.evaluation.runner import Runner
from skillsd.evaluation.store import RunStore, make_run_key
from skillsd.system.directories import find_git_root, iter_ancestors
from skillsd.system.temporary import create_scratch_directory
from skillsd.system.text import collapse_to_line

#: This many model errors in succession indicate a fault that the remaining runs would share.
MAX_CONSECUTIVE_ERRORS = 10
_MODEL_ERROR_CODES = (ErrorCode.MODEL_FAILED, ErrorCode.INVALID_REPLY)


class Progress(NamedTuple):
    """The state of an evaluation after one more run."""

    finished_count: int
    total_count: int
    case_name: str
    is_baseline: bool
    run: RunRecord


class _PlannedRun(NamedTuple):
    result: CaseResult
    is_baseline: bool
    number: int


async def run_plan(
    plan: EvaluationPlan,
    runner: Runner,
    judge_model: JudgeModel,
    on_progress: Callable[[Progress], object] | None = None,
    on_start: Callable[[EvaluationResult], object] | None = None,
) -> EvaluationResult:
    """Run `plan` with `runner`. Finished runs are stored at once, so cancelling loses no others."""
    _check_plan(plan, runner)
    start_time = time.monotonic()
    try:
        await judge_model.open_model()
        result = EvaluationResult(
            plan.target,
            await runner.prepare_runs(),
            plan.options.against,
            judge_model.name,
            plan.options.thresholds,
            [CaseResult(case, plan.count_runs(case)) for case in plan.suite.cases],
            plan.suite.errors,
            [*plan.list_warnings(), *plan.iter_skip_warnings()],
        )
        if on_start:
            on_start(result)
        with create_scratch_directory() as directory:
            if repository := find_git_root(directory := os.path.realpath(directory)):
                message = (
                    f"The temporary directory is inside the repository {repository}, whose files "
                    "the runs would see. Set TMPDIR to a directory outside it."
                )
                raise SkillsdError(ErrorCode.UNSAFE_PATH, message)
            await _Scheduler(plan, runner, judge_model, result, directory, on_progress).run_all()
    finally:
        await runner.close()
        await judge_model.close()
    result.warnings += _iter_load_warnings(result)
    result.seconds = round(time.monotonic() - start_time, 3)
    return result


def _check_plan(plan: EvaluationPlan, runner: Runner) -> None:
    """Raise `SkillsdError` for a condition that no run could succeed under."""
    if not (subjects := plan.list_subjects()):
        problems = "\n".join(map(str, [*plan.suite.errors, *plan.iter_skip_warnings()][:20]))
        code = ErrorCode.INVALID_CASE if plan.suite.errors else ErrorCode.NO_CASES
        raise SkillsdError(code, f"No case of {plan.target} can run.\n{problems}")
    if plan.options.against:
        resolve_git_ref(subjects[0].tested_directories[0], plan.options.against)
    for subject in subjects:
        if runner.requires_trust and subject not in plan.trusted_subjects:
            message = (
                f"{subject.source_root} is not trusted, and {runner.name} may run its code outside "
                f"a sandbox. {TRUST_REMEDY}"
            )
            raise SkillsdError(ErrorCode.PERMISSION_DENIED, message)


def _iter_load_warnings(result: EvaluationResult) -> Iterator[Problem]:
    """Yield a warning for each case in which the model requested a skill that failed to load."""
    for case_result in result.cases:
        failures = (
            step.text
            for run in case_result.with_runs
            for step in run.steps
            if step.failed and step.tool == SKILL_TOOL and not run.skill_loaded
        )
        if failure := next(failures, ""):
            message = (
                f"A skill failed to load: {collapse_to_line(failure, 600)} "
                "A run's workspace has only the case's files and what its set-up script creates."
            )
            yield Problem(case_result.case.path, message, case_result.case.line)


class _Scheduler:
    def __init__(
        self,
        plan: EvaluationPlan,
        runner: Runner,
        judge_model: JudgeModel,
        result: EvaluationResult,
        directory: str,
        on_progress: Callable[[Progress], object] | None,
    ) -> None:
        self._plan, self._runner, self._judge_model = plan, runner, judge_model
        self._result, self._directory, self._on_progress = result, directory, on_progress
        self._store, self._hasher = RunStore(), FileSetHasher()
        self._builder = ArmBuilder(directory, plan.suite.definition_paths, plan.options.against)
        # The arms alternate, so that a stop or a change in the provider affects both alike.
        self._planned_runs = [
            _PlannedRun(case_result, is_baseline, number)
            for case_result in result.cases
            for number in range(case_result.planned_counts[0])
            for is_baseline in (False, True)
            if case_result.planned_counts[is_baseline]
        ]
        self._remaining_counts = Counter(run.result.case.subject for run in self._planned_runs)
        self._arms: dict[Subject, tuple[StagedArm, StagedArm] | SkillsdError] = {}
        self._case_keys: dict[str, str] = {}
        self._digests_by_directory: dict[str, str] = {}
        self._records: dict[int, RunRecord] = {}
        self._resumption_keys: list[str] = []
        self._consecutive_error_count = 0

    async def run_all(self) -> None:
        self._store.delete_expired_runs()
        queue = enumerate(self._planned_runs)
        async with asyncio.TaskGroup() as group:
            for _ in range(self._plan.options.concurrency):
                group.create_task(self._process_queue(queue))
        for index, record in sorted(self._records.items()):
            case_result, is_baseline, _ = self._planned_runs[index]
            (case_result.without_runs if is_baseline else case_result.with_runs).append(record)
        # After a complete evaluation, the next one measures the skill again.
        if not self._result.stop_reason and not any(run.error for run in self._records.values()):
            for key in self._resumption_keys:
                self._store.delete_run(key)

    async def _process_queue(self, queue: Iterator[tuple[int, _PlannedRun]]) -> None:
        for index, run in queue:
            case = run.result.case
            try:
                record = await self._obtain_record(run)
            except (SkillsdError, OSError) as error:
                record = RunRecord()
                record.set_error(error)
            if record is None:
                return
            self._records[index] = record
            self._release_arms(case.subject)
            if self._on_progress:
                counts = len(self._records), len(self._planned_runs)
                self._on_progress(Progress(*counts, case.name, run.is_baseline, record))

    async def _obtain_record(self, run: _PlannedRun) -> RunRecord | None:
        """Return the stored or new record of `run`, or None if the evaluation must stop."""
        case, options = run.result.case, self._plan.options
        arms = self._acquire_arms(case.subject)
        is_trusted = case.subject in self._plan.trusted_subjects
        tested_names = arms[0].tested_names | arms[1].tested_names
        plugin_servers = frozenset((*arms[0].server_names, *arms[1].server_names))
        job = RunJob(case, arms[run.is_baseline], tested_names, plugin_servers, is_trusted)
        key = make_run_key(
            self._get_case_key(case), job.staged_arm.digest, is_trusted, run.is_baseline, run.number
        )
        if not run.is_baseline:
            self._resumption_keys.append(key)
        if not options.fresh and (record := self._store.load_run(key)):
            return record
        if options.token_budget and self._result.spent_tokens >= options.token_budget:
            self._result.stop_reason = "token_budget"
        elif self._consecutive_error_count >= MAX_CONSECUTIVE_ERRORS:
            self._result.stop_reason = "repeated_errors"
        if self._result.stop_reason:
            return None
        record = await execute_run(job, self._runner, self._judge_model, self._directory)
        self._result.spent_tokens += record.tokens + record.judge_tokens
        self._consecutive_error_count += record.error_code in _MODEL_ERROR_CODES
        if not record.error:
            self._consecutive_error_count = 0
            self._store.save_run(key, record)
        return record

    def _get_case_key(self, case: Case) -> str:
        """Return a key for everything other than the arm that determines a run of `case`."""
        if case.name not in self._case_keys:
            # Cases with equal definitions differ by name, so that they never share a run.
            name = case.name.removeprefix(f"{case.subject.name}/")
            definition = case._replace(name=name, path="", line=0, run_count=0, tags=())
            options = case.options._replace(timeout_seconds=0)  # no finished run depends on it
            has_judge = judge.count_judge_calls(case.graders) > 0
            self._case_keys[case.name] = make_run_key(
                self._result.runner,
                has_judge and (self._result.judge_model, judge.INSTRUCTIONS),
                definition._replace(options=options),
                self._hasher.hash_files(list_input_files(case)),
                case.setup_script and self._hash_script_inputs(case),
            )
        return self._case_keys[case.name]

    def _hash_script_inputs(self, case: Case) -> str:
        """Return a digest of the script and of the cases' directory, which it may read."""
        ancestors = iter_ancestors(os.path.dirname(case.path))
        directory = next(path for path in ancestors if path in self._plan.suite.definition_paths)
        if directory not in self._digests_by_directory:
            files = list_files(directory, directory, [os.path.join(directory, "results")])
            self._digests_by_directory[directory] = self._hasher.hash_files(files)
        return self._digests_by_directory[directory] + hash_file(case.setup_script)

    def _acquire_arms(self, subject: Subject) -> tuple[StagedArm, StagedArm]:
        if subject not in self._arms:
            try:
                self._arms[subject] = self._builder.stage_arms(subject)
            except SkillsdError as error:
                self._arms[subject] = error
        if isinstance(arms := self._arms[subject], SkillsdError):
            raise SkillsdError(arms.code, arms.message)
        return arms

    def _release_arms(self, subject: Subject) -> None:
        """Delete the arms of `subject` after its last run."""
        self._remaining_counts[subject] -= 1
        if not self._remaining_counts[subject] and isinstance(self._arms.get(subject), tuple):
            for arm in self._acquire_arms(subject):
                self._builder.delete_arm(arm)

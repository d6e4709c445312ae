"""Executes one run: sets up its workspace, runs the agent and grades the outcome."""

import asyncio
import json
import os
import re
import tempfile
import time
from functools import partial
from typing import NamedTuple

import msgspec

from skillsd.errors import ErrorCode, SkillsdError
from skillsd.evaluation.arms import StagedArm
from skillsd.evaluation.cases import Case, JudgeCheck
from skillsd.evaluation.graders import Grade, RunOutcome, apply_grader
from skillsd.evaluation.judge import JudgeFunction, group_judge_checks, judge_outcome
from skillsd.evaluation.judge_model import JudgeModel
from skillsd.evaluation.results import RunRecord
from skillsd.evaluation.run_workspace import RunWorkspace
from skillsd.evaluation.runner import Runner, RunRequest, Step, Transcript
from skillsd.llm.structured_output import truncate_middle
from skillsd.system.text import replace_surrogates

_STORED_TEXT_LIMIT = 20_000
_STORED_STEP_LIMIT = 4000


class RunJob(NamedTuple):
    case: Case
    staged_arm: StagedArm
    #: The names of the skills under test, in either arm.
    tested_names: frozenset[str]
    #: The MCP servers that a plugin declares in either arm.
    plugin_servers: frozenset[str]
    is_trusted: bool


async def execute_run(
    job: RunJob, runner: Runner, judge_model: JudgeModel, scratch_directory: str
) -> RunRecord:
    """Run and grade `job` below `scratch_directory`. A failure is returned as `error`."""
    record, transcript = RunRecord(), Transcript()
    with tempfile.TemporaryDirectory(
        prefix="", dir=scratch_directory, ignore_cleanup_errors=True
    ) as root:
        try:
            workspace = RunWorkspace(root)
            await workspace.set_up_case(job.case)
            start_time = time.monotonic()
            try:
                await _run_agent(job, runner, workspace, transcript)
            finally:
                record.seconds = round(time.monotonic() - start_time, 3)
            outcome = RunOutcome(
                job.case.prompt,
                transcript,
                *workspace.list_changes(),
                workspace.read_file,
                job.tested_names,
                (job.staged_arm.arm.root, workspace.state_directory),
            )
            record.skill_loaded = outcome.has_loaded_subject
            request_completion = partial(judge_model.request_completion, record)
            record.grades = await _grade_outcome(job, outcome, request_completion)
            passed_weight = sum(grade.weight for grade in record.grades if grade.passed)
            record.score = passed_weight / sum(grade.weight for grade in record.grades)
        except (SkillsdError, OSError) as error:
            record.set_error(error)
    record.tokens = transcript.input_tokens + transcript.output_tokens
    record.answer = _shorten_text(transcript.answer, _STORED_TEXT_LIMIT)
    record.steps = list(map(_shorten_step, transcript.steps))
    return record


async def _run_agent(
    job: RunJob, runner: Runner, workspace: RunWorkspace, transcript: Transcript
) -> None:
    arm, server_names = job.staged_arm.arm, job.staged_arm.server_names
    mocks = tuple(
        mock._replace(server=server_names.get(mock.server, mock.server))
        for mock in job.case.options.mocks
        if mock.server in server_names or mock.server not in job.plugin_servers
    )
    options = job.case.options._replace(mocks=mocks)
    request = RunRequest(
        _get_prompt(job),
        workspace.directory,
        workspace.state_directory,
        arm,
        options,
        job.is_trusted,
        lambda spec: workspace.confine_process(spec, [arm.root], options.env),
    )
    try:
        async with asyncio.timeout(options.timeout_seconds):
            await runner.run_prompt(request, transcript)
    except TimeoutError:
        message = f"The run exceeded its timeout of {options.timeout_seconds:g} s."
        raise SkillsdError(ErrorCode.TIMEOUT, f"{message} Increase `--timeout`.") from None


def _get_prompt(job: RunJob) -> str:
    """Return the case's prompt. If it invokes a skill that the arm lacks, it becomes plain text."""
    prompt = job.case.prompt
    if not (match := re.match(r"\s*/([^\s/]+)(?!\S)", prompt)):
        return prompt
    if match[1] in job.staged_arm.arm.skill_names or os.path.lexists(f"/{match[1]}"):
        return prompt
    return match[1].rpartition(":")[2] + prompt[match.end() :]


async def _grade_outcome(
    job: RunJob, outcome: RunOutcome, request_completion: JudgeFunction
) -> list[Grade]:
    if violation := outcome.transcript.mock_violation:
        return [Grade("expect", False, replace_surrogates(violation))]
    graders = job.case.graders
    verdicts = {
        index: apply_grader(grader, outcome)
        for index, grader in enumerate(graders)
        if not isinstance(grader.check, JudgeCheck)
    }
    for checks in group_judge_checks(graders):
        results = await judge_outcome(request_completion, list(checks.values()), outcome)
        verdicts |= zip(checks, results, strict=True)
    has_only_indicators = all(grader.is_indicator for grader in graders)
    return [
        Grade(
            replace_surrogates(grader.name),
            verdicts[index][0],
            replace_surrogates(verdicts[index][1]),
            0.0 if grader.is_indicator and not has_only_indicators else grader.weight,
        )
        for index, grader in enumerate(graders)
    ]


def _shorten_text(text: str, limit: int) -> str:
    return replace_surrogates(truncate_middle(text, limit))


def _shorten_step(step: Step) -> Step:
    """Return `step` for storage, with the arguments of a call as its text."""
    text = json.dumps(step.arguments, ensure_ascii=False) if step.kind == "call" else step.text
    limit = _STORED_TEXT_LIMIT if step.kind == "message" else _STORED_STEP_LIMIT
    return msgspec.structs.replace(
        step,
        text=_shorten_text(text, limit),
        tool=_shorten_text(step.tool, 200),
        arguments={},
        call_id="",
    )

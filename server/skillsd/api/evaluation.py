"""Plans and runs the evaluation of a skill, a plugin or a repository of them."""

import os
from collections.abc import Callable
lazy import asyncio

from skillsd.api.boundary import convert_os_errors, resolve_path
from skillsd.catalog.snapshot import Snapshot
from skillsd.catalog.workspace import StrPath, Workspace
from skillsd.errors import ErrorCode, SkillsdError
from skillsd.evaluation.cases import SKILL_TOOL, Subject
from skillsd.evaluation.formats.discovery import load_suite
from skillsd.evaluation.plan import EvaluationOptions, EvaluationPlan, create_plan
from skillsd.evaluation.reports import text as report_text
from skillsd.evaluation.results import CaseResult, EvaluationResult
from skillsd.evaluation.runner import Runner, RunRequest, Step, Transcript
from skillsd.format.names import parse_skill_name
from skillsd.llm.config import choose_permitted_model, read_model_config
from skillsd.settings.trust import find_project_repository, is_trusted_root
from skillsd.system import directories
from skillsd.system.files import write_file_atomically
from skillsd.system.paths import is_inside
lazy from skillsd.evaluation.builtin_runner import BuiltinRunner
lazy from skillsd.evaluation.judge_model import JudgeModel
lazy from skillsd.evaluation.reports.html import render_html
lazy from skillsd.evaluation.reports.junit import render_junit
lazy from skillsd.evaluation.scheduler import Progress, run_plan

__all__ = [
    "SKILL_TOOL",
    "CaseResult",
    "EvaluationOptions",
    "EvaluationPlan",
    "EvaluationResult",
    "Progress",
    "RunRequest",
    "Runner",
    "Step",
    "Transcript",
    "evaluate_target",
    "plan_evaluation",
    "report_text",
    "write_html_report",
    "write_junit_report",
]


@convert_os_errors()
def plan_evaluation(
    workspace: Workspace, target: StrPath, options: EvaluationOptions, runner: Runner | None = None
) -> EvaluationPlan:
    """Read the cases of `target`, a name or a path, and apply `options` to them."""
    options.check_ranges()
    snapshot = workspace.get_snapshot()
    path = _resolve_target(workspace, snapshot, os.fspath(target))
    suite = load_suite(path, options.eval_dir)
    return create_plan(path, suite, options, runner, _create_trust_check(snapshot))


async def evaluate_target(
    workspace: Workspace,
    target: StrPath,
    options: EvaluationOptions,
    runner: Runner | None = None,
    on_progress: Callable[[Progress], object] | None = None,
    on_start: Callable[[EvaluationResult], object] | None = None,
) -> EvaluationResult:
    """Run the cases of `target` with `runner`, or with the built-in agent if it is None.

    `on_start` receives the result before the first run, with the cases' errors and warnings.
    """
    plan = await asyncio.to_thread(plan_evaluation, workspace, target, options, runner)
    settings, judge_model = workspace.get_snapshot().settings, ""
    if plan.count_calls(plan.suite.cases)["judge_calls"]:
        # A client's `model` is in the client's spelling, so it cannot name the judge.
        requested_model = options.judge_model or (None if runner else options.model)
        judge_model = choose_permitted_model(settings, requested_model)
    with convert_os_errors():
        return await run_plan(
            plan,
            runner or BuiltinRunner(settings, options.model),
            JudgeModel(judge_model, read_model_config(settings.config)),
            on_progress,
            on_start,
        )


def _resolve_target(workspace: Workspace, snapshot: Snapshot, target: str) -> str:
    """Return the real path of the skill or plugin named `target`, or else of the path `target`."""
    path = resolve_path(workspace, target.replace("\0", ""))
    is_path = os.path.isabs(target) or os.path.dirname(target) or target in ("", ".", "..", "~")
    if not is_path:
        skill = snapshot.catalog.find_skill(parse_skill_name(target))
        if skill and not skill.is_command:
            return os.path.dirname(skill.real_path)
        for plugin in snapshot.catalog.search_paths.plugins.loaded_plugins:
            if target in (plugin.name, plugin.id):
                return os.path.realpath(plugin.root)
    if os.path.exists(path):
        return os.path.realpath(path)
    if is_path:
        message = f"The path {path} does not exist. Pass a skill's name, or a directory."
        raise SkillsdError(ErrorCode.NOT_FOUND, message)
    raise snapshot.make_unknown_skill_error(target, "user")


def _create_trust_check(snapshot: Snapshot) -> Callable[[Subject], bool]:
    """Return a function that tells whether a subject is installed or in a trusted project."""
    project = snapshot.project
    installed_paths = {
        os.path.realpath(path)
        for skill in snapshot.catalog.skills.values()
        if skill.trusted
        for path in (
            skill.directory,
            *([skill.location.plugin.root] if skill.location.plugin else []),
        )
    }

    def is_trusted(subject: Subject) -> bool:
        directory = subject.tested_directories[0]
        root = find_project_repository(directory)
        if root is None:
            is_in_project = is_inside(directory, project.root) and not directories.contains_home(
                project.root
            )
            root = project.root if is_in_project else subject.source_root
        return directory in installed_paths or is_trusted_root(project, root)

    return is_trusted


@convert_os_errors()
def write_html_report(result: EvaluationResult, path: StrPath | None = None) -> str:
    """Write the HTML report to `path`, by default in the user's cache, and return its path."""
    if path is None:
        directory = os.path.join(directories.get_cache_directory(), "evaluation-reports")
        os.makedirs(directory, mode=0o700, exist_ok=True)
        path = os.path.join(directory, f"{directories.make_path_key(result.target)}.html")
    write_file_atomically(os.fspath(path), render_html(result), durable=False)
    return os.path.abspath(path)


@convert_os_errors()
def write_junit_report(result: EvaluationResult, path: StrPath) -> None:
    write_file_atomically(os.fspath(path), render_junit(result), durable=False)

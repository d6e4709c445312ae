"""The `eval` command."""

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any
lazy import asyncio

import click
lazy from rich import progress as rich_progress
lazy from rich.console import Console

from skillsd.api.host import Host
from skillsd.cli import output
from skillsd.cli.options import add_host_options, complete_skill_name, json_option
from skillsd.errors import Problem
from skillsd.system.text import collapse_to_line
lazy from skillsd.api import evaluation
lazy from skillsd.api.evaluation import report_text
lazy from skillsd.clients.headless.runner import ClientRunner

_RUNNER_NAMES = ("builtin", "claude-code", "codex", "gemini", "copilot", "opencode")
_OUTPUT_FILE_TYPE = click.Path(dir_okay=False, writable=True)
_MAX_PRINTED_WARNINGS = 50


@click.command("eval")
@click.argument("target", default=".", shell_complete=complete_skill_name)
@click.option("--runs", type=click.IntRange(1, 50), help="Runs per case and arm. Default: 3.")
@click.option(
    "--runner",
    "runner_name",
    type=click.Choice(_RUNNER_NAMES),
    default="builtin",
    help="The agent: the built-in one (default), or an installed client.",
)
@click.option("--against", default="", metavar="REF", help="Compare with the skill at a git ref.")
@click.option(
    "--case", "case_patterns", multiple=True, metavar="GLOB", help="Select cases by name."
)
@click.option("--tag", "tags", multiple=True, help="Select cases by tag.")
@click.option(
    "--eval-dir", default="", help="The directory of cases in the target. Default: evals."
)
@click.option("--model", help="The agent's model. Default: SKILLSD_MODEL, or the client's own.")
@click.option("--judge-model", help="The judge's model. Default: the built-in agent's.")
@click.option(
    "--concurrency", "-j", type=click.IntRange(1, 32), default=4, help="Parallel runs. Default: 4."
)
@click.option("--timeout", "timeout_seconds", type=float, help="The timeout of a run, in seconds.")
@click.option("--token-budget", type=click.IntRange(1), help="Start no run after this many tokens.")
@click.option("--fresh", is_flag=True, help="Reuse no stored run.")
@click.option("--trust", is_flag=True, help="Trust the target for this evaluation only.")
@click.option("--min-delta", type=click.FloatRange(-1, 1), help="Fail below this difference.")
@click.option("--lower-bound", is_flag=True, help="Apply --min-delta to the interval's lower end.")
@click.option("--min-score", type=click.FloatRange(0, 1), help="Fail below this score.")
@click.option("--report", "report_path", type=_OUTPUT_FILE_TYPE, help="Write the HTML report here.")
@click.option("--junit", "junit_path", type=_OUTPUT_FILE_TYPE, help="Write JUnit XML to this file.")
@click.option("--dry-run", is_flag=True, help="List the cases and count the model calls.")
@json_option
@add_host_options
def evaluate_target(
    host: Host,
    target: str,
    runner_name: str,
    report_path: str | None,
    junit_path: str | None,
    dry_run: bool,
    as_json: bool,
    **options: Any,
) -> int:
    """Measure whether TARGET improves answers: run its cases with it and without it.

    TARGET is the name of a skill or plugin, or the path of a skill, plugin, repository or case.
    """
    if options["lower_bound"] and options["min_delta"] is None:
        raise click.UsageError("--lower-bound requires --min-delta. Add it, or omit both.")
    runner = None if runner_name == "builtin" else ClientRunner(runner_name, options["model"])
    arguments = (host.workspace, target, evaluation.EvaluationOptions(**options), runner)
    if dry_run:
        return _print_plan(evaluation.plan_evaluation(*arguments), as_json)
    for path in filter(None, (report_path, junit_path)):  # fail before any token is spent
        os.makedirs(os.path.dirname(os.path.abspath(path)), exist_ok=True)
    early_warnings: list[Problem] = []

    def print_early_problems(result: evaluation.EvaluationResult) -> None:
        early_warnings.extend(result.warnings)
        _print_problems(result.errors, result.warnings)

    try:
        with _show_progress() as on_progress:
            result = asyncio.run(
                evaluation.evaluate_target(*arguments, on_progress, print_early_problems)
            )
    except KeyboardInterrupt:
        output.print_to_stderr("Interrupted. Run the same command to resume.")
        raise
    report_path = evaluation.write_html_report(result, report_path)
    if junit_path:
        evaluation.write_junit_report(result, junit_path)
    _print_problems((), result.warnings[len(early_warnings) :])
    if as_json:
        output.print_json(result.to_json() | {"report": report_path})
    else:
        _print_result(result)
        output.print_to_stderr(f"Report: {report_path}")
    for failure in (failures := result.list_failures()):
        output.print_to_stderr(f"error: {failure}")
    return 1 if failures else 0


@contextmanager
def _show_progress() -> Iterator[Callable[[evaluation.Progress], object]]:
    """Yield a listener that updates a progress bar, or prints a line per run without a terminal."""
    if not sys.stderr.isatty():
        yield _print_progress_line
        return
    columns = (*rich_progress.Progress.get_default_columns(), rich_progress.MofNCompleteColumn())
    with rich_progress.Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("Evaluating", total=None)
        yield lambda state: bar.update(
            task, completed=state.finished_count, total=state.total_count
        )


def _print_progress_line(progress: evaluation.Progress) -> None:
    run, arm = progress.run, "baseline" if progress.is_baseline else "with the skill"
    status = f"error: {run.error}" if run.error else report_text.format_score(run.score)
    line = (
        f"[{progress.finished_count}/{progress.total_count}] {progress.case_name}, {arm}: "
        f"{status}{' (reused)' if run.reused else ''}"
    )
    output.print_to_stderr(collapse_to_line(line, 400))


def _print_problems(errors: Sequence[Problem], warnings: Sequence[Problem]) -> None:
    for warning in warnings[:_MAX_PRINTED_WARNINGS]:
        output.print_warning(warning)
    if (omitted_count := len(warnings) - _MAX_PRINTED_WARNINGS) > 0:
        output.print_warning(f"{omitted_count:,} more warnings are listed by --json.")
    for error in errors:
        output.print_to_stderr(f"error: {error}")


def _print_plan(plan: evaluation.EvaluationPlan, as_json: bool) -> int:
    suite = plan.suite
    _print_problems(suite.errors, plan.list_warnings())
    if as_json:
        output.print_json(plan.to_json())
    else:
        rows = [
            (
                case.name,
                case.kind,
                str(sum(plan.count_runs(case))),
                f"Skipped: {case.skip_reason}"
                if case.skip_reason
                else collapse_to_line(case.prompt, 200),
            )
            for case in suite.cases
        ]
        output.print_table(("Case", "Kind", "Runs", "Prompt"), rows)
        counts = plan.count_calls(suite.cases)
        output.print_text(
            f"Cases: {len(rows):,}. Model calls: {counts['model_calls']:,} "
            f"({counts['agent_runs']:,} agent runs, each with one request per turn, "
            f"and up to {counts['judge_calls']:,} judge calls)."
        )
    return 1 if suite.errors else 0


def _format_case_row(result: evaluation.CaseResult) -> tuple[str, ...]:
    comparison = result.comparison
    return (
        result.case.name,
        report_text.format_score(comparison.with_skill),
        report_text.format_score(comparison.without_skill),
        report_text.format_delta(comparison.delta),
        report_text.format_interval(comparison.confidence_interval),
        report_text.format_rate(comparison.with_arm.load_rate),
        report_text.format_case_note(result),
    )


def _print_result(result: evaluation.EvaluationResult) -> None:
    baseline_label = report_text.format_baseline_label(result)
    headings = ("Case", "With", baseline_label, "Delta", "95% interval", "Loaded", "Note")
    output.print_table(headings, list(map(_format_case_row, result.cases)))
    lines = ["", *report_text.list_summary_lines(result)]
    if result.comparison.delta is not None:
        with_arm, without_arm = result.comparison.with_arm, result.comparison.without_arm
        lines.append(
            f"Skill loaded in {report_text.format_rate(with_arm.load_rate)} of its runs. Per run: "
            f"{report_text.format_cost(with_arm)} with it; "
            f"{report_text.format_cost(without_arm)} for the baseline."
        )
    lines.append(f"Spent {result.spent_tokens:,} tokens in {result.seconds:.1f} s.")
    output.print_text("\n".join(lines))

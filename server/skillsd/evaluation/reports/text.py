"""Formats scores and summaries for the terminal, the editor and the reports."""

from skillsd.evaluation.results import ArmSummary, CaseResult, Comparison, EvaluationResult

_NO_VALUE = "-"


def format_score(score: float | None) -> str:
    return _NO_VALUE if score is None else f"{score:.2f}"


def format_delta(delta: float | None) -> str:
    return _NO_VALUE if delta is None else f"{delta:+z.2f}"


def format_interval(interval: tuple[float, float] | None) -> str:
    return " to ".join(map(format_delta, interval)) if interval else _NO_VALUE


def format_rate(rate: float | None) -> str:
    return _NO_VALUE if rate is None else f"{rate:.0%}"


def format_cost(arm: ArmSummary) -> str:
    """Return the mean tokens and time of a run in `arm`."""
    if arm.mean_tokens is None:
        return _NO_VALUE
    return f"{arm.mean_tokens:,.0f} tokens, {arm.mean_seconds:.1f} s"


def format_baseline_label(result: EvaluationResult) -> str:
    return f"At {result.against}" if result.against else "Without"


def format_case_note(result: CaseResult) -> str:
    """Return why `result` is incomplete, or else its first failed grader with the skill."""
    if result.case.skip_reason:
        return f"Skipped: {result.case.skip_reason}"
    if result.errors:
        return f"Errors: {len(result.errors)}. {result.errors[0]}"
    if missing_count := sum(result.planned_counts) - len(result.with_runs + result.without_runs):
        return f"Runs not started: {missing_count}."
    failed_names = (
        grade.name for run in result.with_runs for grade in run.grades if not grade.passed
    )
    return next((f"Failed: {name}" for name in failed_names), "")


def list_summary_lines(result: EvaluationResult) -> list[str]:
    """Return one line for the answer cases and one for the trigger cases, if there are any."""
    lines = []
    if result.list_cases("answer"):
        lines.append(_format_comparison("Score", result.comparison, result))
    if result.triggers:
        lines.append(_format_comparison("Trigger score", result.triggers, result))
    return lines


def _format_comparison(label: str, comparison: Comparison, result: EvaluationResult) -> str:
    if comparison.with_skill is None:
        return f"{label}: none, because no run with the skill was graded."
    line = f"{label} {format_score(comparison.with_skill)}"
    if comparison is result.triggers and not result.against:
        return f"{line}, the rate of correct decisions to load the skill."
    if comparison.delta is None:
        return f"{line} with the skill. {comparison.explanation}"
    baseline = f"at {result.against}" if result.against else "without"
    return (
        f"{line} with the skill, {format_score(comparison.without_skill)} {baseline}. "
        f"Difference {format_delta(comparison.delta)} "
        f"(95% interval {format_interval(comparison.confidence_interval)}). "
        f"{comparison.explanation}"
    )

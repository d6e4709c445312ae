"""The `match`, `prompt` and `test` commands."""

import json
import sys
from collections.abc import Callable
from typing import Any

import click

from skillsd.api.host import Host
from skillsd.api.triggers import SCORERS
from skillsd.cli import output
from skillsd.cli.options import (
    add_workspace_options,
    complete_skill_name,
)
from skillsd.system.text import collapse_to_line, escape_control_characters
lazy from skillsd.cli.stdin import iter_batch_tasks

batch_option = click.option(
    "--batch",
    is_flag=True,
    help="Read one JSON string per line, and write one JSON value per line.",
)


@click.command("match")
@click.argument("task", nargs=-1)
@click.option(
    "--limit",
    type=click.IntRange(0),
    default=5,
    show_default=True,
    help="The maximum number of matches.",
)
@click.option(
    "--scorer",
    type=click.Choice(SCORERS),
    default=SCORERS[0],
    help="`cosine` compares only the word counts of the task and the description.",
)
@click.option(
    "--threshold",
    type=click.FloatRange(0, 1),
    help="The score at which a skill triggers. Default: 0.5, or 0.3 for cosine. "
    "0 selects every skill.",
)
@batch_option
@add_workspace_options
def match_skills(
    host: Host, task: tuple[str, ...], batch: bool, as_json: bool, **options: Any
) -> None:
    """Rank the skills that the model may invoke by relevance to TASK."""
    if batch:
        _process_batch(
            task, lambda line: [match._asdict() for match in host.match(line, **options)]
        )
        return
    if not task:
        raise click.UsageError("TASK is required. Example: skillsd match 'why is this query slow?'")
    matches = host.match(" ".join(task), **options)
    if as_json:
        output.print_json([match._asdict() for match in matches])
    elif matches:
        rows = [
            (
                match.name,
                f"{match.score:.2f}",
                "yes" if match.fires else "no",
                ", ".join(match.words),
            )
            for match in matches
        ]
        output.print_table(("Skill", "Score", "Fires", "Words"), rows)
    elif options["limit"]:
        output.print_to_stderr("No model-invocable skill matches any term of TASK.")


@click.command("prompt")
@click.argument("task", nargs=-1)
@click.option(
    "--budget",
    type=click.IntRange(0),
    metavar="CHARS",
    help="The maximum length in characters. Default: 8,000.",
)
@batch_option
@add_workspace_options
def print_prompt_section(
    host: Host, task: tuple[str, ...], batch: bool, as_json: bool, **options: Any
) -> None:
    """Print the skills section of a system prompt."""
    if batch:
        _process_batch(task, lambda line: host.prompt(line, **options)._asdict())
        return
    listing = host.prompt(" ".join(task), **options)
    if as_json:
        output.print_json(listing._asdict())
    elif listing.text:
        output.print_text(listing.text)
    elif listing.omitted:
        output.print_to_stderr(
            f"The listing budget is too small for any skill ({listing.omitted:,} omitted). "
            "Increase --budget."
        )


def _process_batch(task: tuple[str, ...], process_task: Callable[[str], object]) -> None:
    """Print the result of `process_task` as one JSON line for each task on stdin.

    `task` contains the positional arguments, which must be empty.
    """
    if task:
        raise click.UsageError(
            "--batch reads tasks from standard input. Omit TASK, or omit --batch."
        )
    for line in iter_batch_tasks(sys.stdin.buffer):
        sys.stdout.write(json.dumps(process_task(line)) + "\n")
        sys.stdout.flush()  # a caller may wait for each result before it sends the next task


@click.command("test")
@click.argument("name", required=False, shell_complete=complete_skill_name)
@click.option(
    "--prompts",
    type=click.Path(exists=True, dir_okay=False),
    help="Read NAME's prompts from this file, not from its directory.",
)
@add_workspace_options
def run_trigger_tests(
    host: Host, name: str | None, prompts: str | None, files: tuple[str, ...], as_json: bool
) -> int:
    """Test whether the skill NAME triggers on its test prompts as expected.

    Without NAME, test every skill that has test prompts, except bundled skills.
    """
    if prompts and not name:
        raise click.UsageError(
            f"--prompts {prompts} requires the NAME argument. Pass the name of the skill to test."
        )
    reports = host.test_triggers(name, prompts_path=prompts, files=files)
    failure_count = sum(not report.passed for report in reports)
    if as_json:
        output.print_json([report.to_json() for report in reports])
        return 1 if failure_count else 0
    for report in reports:
        verdict = "pass" if report.passed else "FAIL"
        expected = "should fire" if report.should_trigger else "should not fire"
        line = (
            f"{verdict}  {report.skill} {expected} ({report.score:.2f}): "
            f"{collapse_to_line(report.query, 100)}"
        )
        output.print_text(
            escape_control_characters(f"{line}\n      {report.reason}" if report.reason else line)
        )
    output.print_to_stderr(f"{len(reports) - failure_count} passed, {failure_count} failed.")
    return 1 if failure_count else 0

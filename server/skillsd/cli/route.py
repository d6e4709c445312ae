"""The `route` command."""

from typing import Any
lazy import asyncio
lazy import json

import click

from skillsd.api.host import Host
from skillsd.cli import output
from skillsd.cli.options import add_workspace_options
from skillsd.errors import SkillsdError
lazy from skillsd.api.routing import Attempt, Choice, Routed, create_runnable_router, score_handbook
lazy from skillsd.cli.progress import AgentProgressPrinter, pause_garbage_collection_for_startup
lazy from skillsd.cli.stdin import read_batch_tasks, read_stdin_text


def _parse_needs(_context: object, _option: object, pairs: tuple[str, ...]) -> dict[str, float]:
    """Parse the SKILL=WEIGHT `pairs` of --needs into a weight for each name."""
    needs = {}
    for pair in pairs:
        name, _, weight = (part.strip() for part in pair.rpartition("="))
        try:
            value = float(weight)
        except ValueError:
            name = ""
        if not name:
            raise click.BadParameter(f"Expected SKILL=WEIGHT, such as `sql=0.8`; got `{pair}`.")
        if name in needs:
            raise click.BadParameter(f"Ability `{name}` is specified twice. Pass each name once.")
        needs[name] = value
    return needs


@click.command("route")
@click.argument("task", nargs=-1)
@click.option("--handbook", type=click.Path(), help="Read and update this handbook JSON file.")
@click.option(
    "--needs",
    metavar="SKILL=WEIGHT",
    multiple=True,
    callback=_parse_needs,
    help="An ability that the task needs, instead of the model's inference. Repeatable.",
)
@click.option(
    "--dry-run", is_flag=True, help="Print the greedy policy's scores without storing anything."
)
@click.option(
    "--export", is_flag=True, help="Print the handbook as JSON, generating it if necessary."
)
@click.option(
    "--batch", is_flag=True, help="Read one JSON string per line, and write one result per line."
)
@click.option(
    "--jobs",
    type=click.IntRange(1, 64),
    default=1,
    help="The number of batch tasks to run concurrently.",
)
@click.option(
    "--model", help="The model, such as anthropic:NAME or openai-chat:NAME. Default: SKILLSD_MODEL."
)
@click.option(
    "--policy", type=click.Choice(["explore", "greedy"]), help="The agent selection policy."
)
@click.option("--top-k", type=int, help="The number of agents that attempt the task.")
@click.option("--max-loops", type=int, help="The maximum number of attempt-and-judge rounds.")
@click.option("--competence-weight", type=float, help="The weight of competence, from 0 to 1.")
@click.option("--cost-weight", type=float, help="The weight of cost, from 0 to 1.")
@click.option("--learn/--no-learn", default=None, help="Whether to update the handbook.")
@add_workspace_options
def route_task(
    host: Host,
    as_json: bool,
    task: tuple[str, ...],
    needs: dict[str, float],
    dry_run: bool,
    export: bool,
    batch: bool,
    jobs: int,
    **options: Any,
) -> int:
    """Route TASK to the highest-scoring agents. If TASK is -, read stdin."""
    if (export and batch) or ((task or dry_run) and (export or batch)):
        raise click.UsageError(
            "Pass only one of TASK, --export and --batch. --dry-run applies only to TASK."
        )
    if not (task or export or batch or (dry_run and needs)):
        raise click.UsageError("TASK is required. Pass a task, or - to read it from stdin.")
    text = read_stdin_text() if task == ("-",) else " ".join(task)
    options = {name: value for name, value in options.items() if value is not None}
    if export:
        output.print_json(asyncio.run(host.router(warn=_print_note, **options).handbook()))
        return 0
    if dry_run:
        if needs and options.get("handbook"):
            choices = score_handbook(host.workspace, options["handbook"], needs, options)
        else:
            options["learn"] = False
            router = host.router(warn=_print_note, **options)
            choices = asyncio.run(router.scores(text, needs or None))
        _print_scores(choices, as_json)
        return 0
    tasks = read_batch_tasks() if batch else []
    progress = AgentProgressPrinter(streams_text=False)
    approver = progress.ask_question if output.is_interactive() else None
    with pause_garbage_collection_for_startup():
        router = create_runnable_router(
            host.workspace, _print_note, on_event=progress, approver=approver, **options
        )
        if not batch:
            routed = asyncio.run(router.run(text, needs or None, on_start=_print_attempt_start))
            return _print_routed_result(routed, as_json)
        results = asyncio.run(
            router.run_batch(tasks, needs or None, concurrency=jobs, on_result=_print_batch_result)
        )
    has_failure = any(isinstance(result, SkillsdError) or result.problems for result in results)
    return 1 if has_failure else 0


def _print_note(message: str) -> None:
    output.print_to_stderr(f"note: {message}")


def _print_scores(choices: list[Choice], as_json: bool) -> None:
    if as_json:
        output.print_json([choice.to_json() for choice in choices])
    else:
        output.print_fields(
            (f"{choice.score:.4f}", [choice.agent, choice.score_breakdown]) for choice in choices
        )


def _print_attempt_start(attempt: Attempt) -> None:
    output.print_to_stderr(f"note: Routing to {attempt.agent}. {attempt.reason}")


def _print_batch_result(result: Routed | SkillsdError) -> None:
    is_error = isinstance(result, SkillsdError)
    print(json.dumps({"error": result.to_json()} if is_error else result.to_json()), flush=True)


def _print_routed_result(routed: Routed, as_json: bool) -> int:
    """Print the answer, attempts and problems of `routed`, and return the exit code.

    The answer is printed even if judging it or updating the handbook failed.
    """
    if as_json:
        error_fields = {"error": routed.problems[0].to_json()} if routed.problems else {}
        output.print_json(routed.to_json() | error_fields)
    else:
        output.print_text(routed.text)
    for attempt in routed.attempts:
        if attempt.error:
            output.print_to_stderr(f"note: Agent {attempt.agent} failed. {attempt.error}")
        elif attempt.quality is not None:
            output.print_to_stderr(
                f"note: The answer of {attempt.agent} has a quality score of {attempt.quality:.2f}."
            )
    for problem in routed.problems:
        output.print_to_stderr(f"error: {problem}")
    return 1 if routed.problems else 0

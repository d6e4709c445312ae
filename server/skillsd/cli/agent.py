"""The `run` and `script` commands."""

import sys
from functools import partial
lazy import asyncio

import click

from skillsd.api.host import Host
from skillsd.api.skills import join_invocation
from skillsd.cli import output
from skillsd.cli.options import add_workspace_options, complete_skill_name
from skillsd.cli.progress import AgentProgressPrinter, pause_garbage_collection_for_startup
from skillsd.cli.stdin import read_stdin_text
from skillsd.system.text import escape_control_characters
lazy from skillsd.api.types import RunResult


@click.command("run")
@click.argument("task", nargs=-1, required=True, shell_complete=complete_skill_name)
@click.option(
    "--model", help="The model, such as anthropic:NAME or openai-chat:NAME. Default: SKILLSD_MODEL."
)
@click.option("--entrypoint", help="Use only the skills and tools of [entrypoints.NAME].")
@click.option("--replay", metavar="RUN", help="Use the skill versions of an earlier run.")
@click.option(
    "--continue",
    "-c",
    "continues",
    is_flag=True,
    help="Continue this directory's latest conversation.",
)
@click.option("--resume", metavar="SESSION", help="Continue the conversation with this id.")
@click.option("--no-store", "skips_storage", is_flag=True, help="Do not store the conversation.")
@add_workspace_options
def run_task(
    host: Host,
    files: tuple[str, ...],
    as_json: bool,
    task: tuple[str, ...],
    model: str | None,
    entrypoint: str | None,
    replay: str | None,
    continues: bool,
    resume: str | None,
    skips_storage: bool,
) -> None:
    """Run the built-in agent on TASK, a prompt or '/name args'. If TASK is -, read stdin."""
    options = {
        "--entrypoint": entrypoint,
        "--replay": replay,
        "--continue": continues,
        "--resume": resume,
        "--no-store": skips_storage and (continues or resume),
    }
    if len(used_options := [name for name, value in options.items() if value]) > 1:
        names = " and ".join(used_options[:2])
        raise click.UsageError(f"{names} are mutually exclusive. Omit one of them.")
    text = join_invocation(task) if task[0].startswith("/") else " ".join(task)
    if text == "-":
        text = read_stdin_text()
    is_streaming = sys.stdout.isatty() and not as_json
    progress = AgentProgressPrinter(is_streaming)
    run_coroutine = host.run(
        text,
        model=model,
        files=files,
        approver=progress.ask_question if output.is_interactive() else None,
        ask_user=progress.ask_user if output.is_interactive() else None,
        store=not skips_storage,
        resume=resume or continues,
        on_event=progress,
        entrypoint=entrypoint,
        replay=replay,
        on_answer=partial(_print_answer, progress, as_json, is_streaming),
    )
    try:
        with pause_garbage_collection_for_startup():
            asyncio.run(run_coroutine)
    finally:
        progress.end_line()


def _print_answer(
    progress: AgentProgressPrinter, as_json: bool, was_streamed: bool, result: RunResult
) -> None:
    """Print `result`, omitting its text if `was_streamed`, and report a refusal."""
    progress.end_line()
    if as_json:
        output.print_json(result.to_json())
    elif not was_streamed:
        output.print_text(result.text)
    sys.stdout.flush()
    if result.stop_reason == "refusal":
        output.print_to_stderr("note: The model refused to continue (stop reason `refusal`).")
    if was_streamed:
        usage = result.usage
        token_summary = (
            f"{usage.input_tokens:,} input tokens, {usage.output_tokens:,} output tokens"
        )
        output.print_to_stderr(f"Requests: {usage.requests}; {token_summary}.")


@click.command("script")
@click.argument("name", shell_complete=complete_skill_name)
@click.argument("script")
@click.argument("args", nargs=-1)
@click.option(
    "--input",
    "inputs",
    multiple=True,
    type=click.Path(exists=True),
    help="A file or directory, in any location, that the script may read. Repeatable.",
)
@add_workspace_options
def run_script(
    host: Host,
    files: tuple[str, ...],
    as_json: bool,
    name: str,
    script: str,
    args: tuple[str, ...],
    inputs: tuple[str, ...],
) -> int:
    """Run SCRIPT of the skill NAME in the sandbox. Pass its arguments after --."""
    ask = output.ask_question if output.is_interactive() else None
    result = host.run_script(name, script, *args, inputs=inputs, files=files, ask=ask)
    if as_json:
        output.print_json(result.to_json())
    else:
        for stream, text in ((sys.stdout, result.stdout), (sys.stderr, result.stderr)):
            stream.write(escape_control_characters(text) if stream.isatty() else text)
        for line in (*result.notes, *(f"The script wrote {path}" for path in result.output_files)):
            output.print_to_stderr(f"note: {line}")
        if result.exit_code:
            output.print_to_stderr(
                f"error: Script {script} of `{name}` failed with exit code {result.exit_code}."
            )
    return 1 if result.exit_code else 0

"""Prints the events of an agent's run, and prompts the user for approval."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
lazy import asyncio
lazy import signal
lazy from difflib import unified_diff

import click

from skillsd.cli import output
from skillsd.system.gc_tuning import pause_garbage_collection, resume_garbage_collection
from skillsd.system.text import collapse_to_line, escape_control_characters
lazy from skillsd.api.types import (
    Answer,
    Event,
    Notice,
    Question,
    TextDelta,
    ToolCall,
    ToolResult,
    UserQuestion,
)

_MAX_DIFF_LINES = 200


class AgentProgressPrinter:
    """An event listener that prints tool calls and notices to stderr.

    With `streams_text`, it also streams the answer to stdout. Otherwise, as for a pipe, the caller
    prints the complete answer.
    """

    def __init__(self, streams_text: bool) -> None:
        self._streams_text = streams_text
        self._has_partial_line = False

    def __call__(self, event: Event) -> None:
        resume_garbage_collection()
        if isinstance(event, TextDelta):
            if self._streams_text and event.text:
                sys.stdout.write(escape_control_characters(event.text))
                sys.stdout.flush()
                self._has_partial_line = not event.text.endswith("\n")
            return
        self.end_line()
        if isinstance(event, Notice):
            output.print_to_stderr(f"note: {event.text}")
        elif isinstance(event, ToolCall):
            name = "" if event.title.startswith(event.name) else f"{event.name} "
            output.print_to_stderr(
                f"> {f'[{event.fork}] ' if event.fork else ''}{name}{event.title}"
            )
        elif isinstance(event, ToolResult) and event.failed:
            output.print_to_stderr(f"  {collapse_to_line(event.text, 300)}")

    def end_line(self) -> None:
        """Print a newline if the streamed text did not end with one."""
        if self._has_partial_line:
            print(flush=True)
        self._has_partial_line = False

    async def ask_question(self, question: Question) -> Answer:
        """Prompt the user with `question`, after printing the diff if it is about a write."""
        self.end_line()
        if diff := question.diff:
            old_lines, new_lines = (diff.old or "").splitlines(), diff.new.splitlines()
            lines = list(unified_diff(old_lines, new_lines, diff.path, diff.path, lineterm=""))
            omitted_count = len(lines) - _MAX_DIFF_LINES
            output.print_to_stderr("\n".join(lines[:_MAX_DIFF_LINES]))
            if omitted_count > 0:
                output.print_to_stderr(f"[{omitted_count:,} more lines]")
        return _run_prompt(lambda: output.ask_question(question))

    async def ask_user(self, question: UserQuestion) -> str | None:
        """Prompt with the model's `question`, and return the chosen labels or the typed text."""
        self.end_line()
        output.print_to_stderr(question.text)
        labels = {}
        for number, option in enumerate(question.options, 1):
            labels[str(number)] = option.label
            output.print_to_stderr(f"  {number}. {collapse_to_line(option.display_text)}")
        prompt = f"{'Numbers' if question.allows_multiple else 'Number'}, or your own answer"
        text: str = _run_prompt(lambda: click.prompt(prompt, "", show_default=False, err=True))
        numbers = text.replace(",", " ").split()
        if all(number in labels for number in numbers):
            return ", ".join(labels[number] for number in numbers) or None
        return text


def _run_prompt[Result](prompt: Callable[[], Result]) -> Result:
    """Return the result of the blocking `prompt`. Ctrl-C or the end of input aborts the command."""
    # The event loop's handler would defer Ctrl-C until the user entered a line.
    previous_handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with suppress(click.Abort):
            return prompt()
    finally:
        signal.signal(signal.SIGINT, previous_handler)
    # An error would count as a failure of the requesting agent.
    signal.raise_signal(signal.SIGINT)
    raise asyncio.CancelledError


@contextmanager
def pause_garbage_collection_for_startup() -> Iterator[None]:
    """Disable the garbage collector until the first progress event or the end of the block.

    The time before the first event is spent importing a model's SDK, which creates no garbage.
    """
    pause_garbage_collection()
    try:
        yield
    finally:
        resume_garbage_collection()

"""The implementation of `skillsd hook`. It runs before every prompt, so it avoids click."""

import sys

from skillsd.cli import output
from skillsd.clients.hook import HookOptions, answer_hook
from skillsd.errors import ErrorCode, SkillsdError, get_error_code
from skillsd.system.files import format_byte_size
from skillsd.system.log import log_debug
from skillsd.system.step_limit import StepLimit
lazy from skillsd.daemon.lifecycle import find_disabling_reason

_INPUT_LIMIT_BYTES = 16 << 20


def handle_hook_event(options: HookOptions) -> None:
    """Read an event from stdin, and print the reply as JSON if there is one.

    Errors are printed to stderr and never raised, so that a failure cannot block the user's prompt.
    """
    try:
        if sys.stdin.isatty():
            raise SkillsdError(
                ErrorCode.USAGE,
                "Expected a JSON event from an agent client on standard input; got a terminal. "
                "Run `skillsd setup` to install this command as a hook, or pipe an event to it.",
            )
        event = sys.stdin.buffer.read(_INPUT_LIMIT_BYTES + 1)
        if len(event) > _INPUT_LIMIT_BYTES:
            message = (
                f"The event on stdin exceeds the limit of {format_byte_size(_INPUT_LIMIT_BYTES)}. "
                "Shorten the prompt."
            )
            raise SkillsdError(ErrorCode.LIMIT_EXCEEDED, message)
        with StepLimit(_get_max_step_count):
            reply = answer_hook(event, options)
        log_debug("hook.answered", has_reply=reply is not None)
        for value in filter(None, reply if isinstance(reply, list) else [reply]):
            output.print_json(value)
    except Exception as error:
        log_debug("hook.failed", error_code=get_error_code(error))
        output.print_to_stderr(f"skillsd hook: {error}")


def _get_max_step_count() -> int:
    """Return how many slow steps a hook takes: one if no resident process will take them."""
    return 1 if find_disabling_reason() else 0


def handle_generated_command(arguments: list[str]) -> bool:
    """Handle the event if `arguments` have a form that `setup` writes. Return whether they do."""
    if arguments[::2] not in ([], ["--client"], ["--client", "--event"]) or len(arguments) % 2:
        return False
    handle_hook_event(HookOptions(*arguments[1::2]))
    return True

"""Keeps effects in the calling process while the resident process computes an answer.

The resident process writes only caches. It returns each other effect as data, which the caller
applies, or it declines the request. Killing it therefore never leaves an event partly applied.
"""

import os

#: The name of an effect, followed by its arguments.
type Effect = tuple[object, ...]

#: The programs that the resident process may run. A caller's `PATH` cannot add to them.
RESIDENT_PROGRAMS: set[str | None] = set()
_deferred_effects: list[Effect] | None = None


class CallerRequired(BaseException):
    """Only the calling process may continue. No `except Exception` handler may catch this."""


def start_deferring_effects() -> list[Effect]:
    """Defer this process's effects from now on, and return the new list that receives them."""
    global _deferred_effects
    _deferred_effects = []
    return _deferred_effects


def is_deferring_effects() -> bool:
    return _deferred_effects is not None


def defer_effect(name: str, *arguments: object) -> bool:
    """Pass the effect `name` to the caller and return True, or return False if this is the caller.

    `daemon/client.py` has the function for each `name`.
    """
    if _deferred_effects is None:
        return False
    _deferred_effects.append((name, *arguments))
    return True


def require_calling_process() -> None:
    """Raise `CallerRequired` in the resident process. The caller then runs the same code itself."""
    if _deferred_effects is not None:
        raise CallerRequired


def append_to_file(path: str, data: bytes) -> None:
    """Append `data` to the log `path` in a private directory, or pass that to the caller."""
    if not defer_effect("append_to_file", path, data):
        try:
            os.makedirs(os.path.dirname(path), mode=0o700, exist_ok=True)
            with open(path, "ab") as file:
                file.write(data)
        except OSError:  # a full disk must not discard the event's reply
            return

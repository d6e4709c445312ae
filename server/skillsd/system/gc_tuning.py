"""Garbage collector settings. Only entry points call these functions."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager

_COMMAND_THRESHOLD = 200_000
_SERVER_THRESHOLD = 30_000
_SERVER_SWITCH_INTERVAL_SECONDS = 0.001


@contextmanager
def tune_gc_for_command() -> Iterator[None]:
    """Raise the garbage collection threshold, and freeze all objects when the block exits.

    Imports and scans allocate long-lived objects and little garbage.
    """
    gc.set_threshold(_COMMAND_THRESHOLD, 2, 2)
    try:
        yield
    finally:
        gc.freeze()  # skips the full collection at interpreter exit


def tune_gc_for_language_server() -> None:
    """Freeze the objects created by imports, and make background threads yield to requests."""
    gc.collect(0)  # attrs leaves 6 MB of class builders in cycles, which freezing would retain
    gc.freeze()
    gc.set_threshold(_SERVER_THRESHOLD, 2, 2)
    sys.setswitchinterval(_SERVER_SWITCH_INTERVAL_SECONDS)


def pause_garbage_collection() -> None:
    """Disable the collector before importing an SDK, which creates no garbage."""
    gc.disable()


def resume_garbage_collection() -> None:
    """Re-enable the collector, excluding the objects created so far from later collections."""
    if not gc.isenabled():
        gc.freeze()
        gc.enable()

"""A function that a spawned worker process can import."""

import os


def tag_items(items, required_pid=None):
    """Pair each of `items` with this process's id. Fail in a process other than `required_pid`."""
    assert required_pid in (None, os.getpid())
    return [(item, os.getpid()) for item in items]

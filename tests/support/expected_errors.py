"""Assertions on a `SkillsdError` that do not depend on the wording of its message."""

import os
from contextlib import contextmanager

import pytest

from skillsd import SkillsdError


@contextmanager
def expect_error(code, *values):
    """Assert that the block raises a `SkillsdError` with `code` whose message names `values`.

    The scratch directory's path is first removed from the message and from `values`, because it
    contains numbers.
    """
    with pytest.raises(SkillsdError) as raised:
        yield raised
    assert raised.value.code == code, raised.value.message
    scratch_directory = os.path.dirname(os.environ["HOME"])
    message = raised.value.message.replace(scratch_directory, "")
    for value in values:
        assert str(value).replace(scratch_directory, "") in message

"""The generated shell source, which must also work in bash 3.2, as macOS ships it."""

import os

import pytest

from skillsd.format.body import Command, Placeholder
from skillsd.render.shell_binding import bind_placeholders
from skillsd.render.substitution import PlaceholderValues
from skillsd.system.processes import build_bash_spec, run_process


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "expected"), [("", "0:"), ("'' a", "2:a"), ("'\x01\x7f' b", "2:\x01\x7fb")]
)
def test_arguments_are_bound_without_a_compound_assignment_or_an_empty_array(arguments, expected):
    parts = ("set -u; set -- ", Placeholder("all", (0, 0), "$ARGUMENTS"), '; echo "$#:${1-}${2-}"')
    source = bind_placeholders(
        Command((0, 0), parts, True), PlaceholderValues(arguments, {})
    ).source
    assert "=(" not in source
    assert ("[@]" in source) == bool(arguments)
    result = run_process(build_bash_spec(source, os.curdir, os.environ, 60))
    assert result.stdout.decode() == f"{expected}\n"

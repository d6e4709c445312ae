"""Tests that the CLI parses `--batch` input and restores process state after a failure."""

import gc
import io

import pytest

from skillsd.cli import dispatch, stdin
from tests.support.expected_errors import expect_error


def test_batch_reader_skips_bom_and_blank_lines():
    stream = io.BytesIO(b'\xef\xbb\xbf\r\n"first"\r\n\n"\\ud800"\n')
    assert list(stdin.iter_batch_tasks(stream)) == ["first", "\ufffd"]


@pytest.mark.parametrize("line", [b"text", b"1", b'"\xe9"'])
def test_batch_reader_invalid_line_names_line_number(line):
    with expect_error("invalid-argument", "Line 2"):
        list(stdin.iter_batch_tasks(io.BytesIO(b'"first"\n' + line)))


@pytest.mark.parametrize("command", ["run", "route"])
def test_failure_before_first_event_resumes_collector(environment, monkeypatch, command):
    monkeypatch.chdir(environment.repo)
    with expect_error("no-model"):
        dispatch.dispatch_command.main([command, "task"], standalone_mode=False)
    assert gc.isenabled()

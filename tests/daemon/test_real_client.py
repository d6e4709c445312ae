"""Tests the resident process under a real client, which captures its hooks' output."""

import pytest

from tests.support.clients import connect_client, make_shell_step, run_client, write_named_skill


@pytest.mark.clients
def test_client_starts_the_daemon_which_answers_its_next_session(environment, daemon):
    write_named_skill(environment, "release", "Release [$0]")
    write_named_skill(environment, "python-style", "STYLE-BODY", "paths: '*.py'")
    environment.write_file("main.py")
    connect_client(environment, "codex")
    variables = {"SKILLSD_DAEMON": "on"}
    run_client(environment, "codex", "hello", variables=variables)
    status = daemon.get_status()
    assert status["state"] == "running"

    steps = [make_shell_step("codex", "cat main.py")]
    run = run_client(environment, "codex", "$release v2", steps, variables=variables)
    assert "Release [v2]" in run.texts[0]
    assert "STYLE-BODY" in run.texts[-1]
    assert daemon.get_status()["answered_count"] > status["answered_count"]

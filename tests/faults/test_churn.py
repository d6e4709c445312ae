"""Tests that `skillsd lsp` answers every request while its skills change on disk."""

import pytest

from tests.support.churn import REQUEST_COUNT, send_mixed_requests, start_churn
from tests.support.environment import wait_until
from tests.support.raw_lsp_client import make_command_request, start_raw_lsp_client

pytestmark = pytest.mark.slow


def test_lsp_under_churn_answers_every_request_and_converges(environment):
    with start_raw_lsp_client(environment.repo) as client:
        stop_churn = start_churn(environment)
        try:
            client.initialize(environment.repo)
            errors = send_mixed_requests(environment, client, REQUEST_COUNT)
        finally:
            stop_churn()
        assert errors <= {"unknown-skill", "invalid-skill"}

        skills = environment.create_host().skills("user")
        expected = {skill.name: skill.description for skill in skills}
        rows = client.call_method(*make_command_request("skillsd.list", {"for": "user"}))["result"]
        assert {row["name"]: row["description"] for row in rows} == expected

        params = {
            "textDocument": {"uri": (environment.repo / "a.md").as_uri()},
            "position": {"line": 0, "character": 1},
        }

        def get_completions():
            items = client.call_method("textDocument/completion", params)["result"]["items"]
            return {item["label"]: item["documentation"] for item in items}

        wait_until(lambda: get_completions() == expected)
        # pygls reports an unhandled exception with this prefix.
        assert [text for text in client.displayed_messages if "Error in server" in text] == []

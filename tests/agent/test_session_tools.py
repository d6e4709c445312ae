"""Tests of `WebFetch`, `AskUserQuestion`, `TodoWrite` and `Agent`."""

import socket

import pytest

from skillsd.permissions.gate import Gate
from skillsd.permissions.web_access import decide_fetch, is_public_address, parse_literal_address
from tests.support.agent_helpers import FakeApprover, call_tool, run_task
from tests.support.example_plugin import build_hook_groups
from tests.support.model_server import make_tool_call
from tests.support.web_server import web_server as web_server


async def test_web_fetch_requires_approval_and_returns_markdown(environment, web_server):
    url, approver = f"{web_server.url}/same", FakeApprover("no", "once")
    assert (await call_tool(environment, "WebFetch", approver=approver, url=url)).failed
    assert web_server.paths == []
    result = await call_tool(environment, "WebFetch", approver=approver, url=url)
    assert result.text == f"HTTP 200 from {web_server.url}/page\n\n# Café"


@pytest.mark.parametrize(
    ("path", "expected_error"),
    [
        ("/other", "declined"),
        ("/file", "http or https"),
        ("/loop", "10 redirects"),
        ("/same", "Blocked"),
    ],
)
async def test_web_fetch_checks_each_redirect(environment, web_server, path, expected_error):
    guard = build_hook_groups(
        "grep -q '127.0.0.1:[0-9]*/page' && { echo Blocked >&2; exit 2; }; true"
    )
    hooks = {"PreToolUse": guard} if path == "/same" else {}
    environment.write_settings(permissions={"allow": ["WebFetch"]}, hooks=hooks)
    result = await call_tool(environment, "WebFetch", url=web_server.url + path)
    assert result.failed and expected_error in result.text and "/page" not in web_server.paths


def test_fetch_decision_follows_domain_rules_and_address_class(environment):
    """The gate only computes decisions here; nothing is resolved or contacted."""
    rules = {
        "allow": ["WebFetch(domain:*.a.test)", "WebFetch(domain:b.*)", "WebFetch(domain:10.0.0.1)"],
        "deny": ["WebFetch(https://Bad.a.test/*)"],
    }
    environment.write_settings(permissions=rules)
    gate = Gate(environment.create_host().get_snapshot().settings)
    expected_verdicts = dict.fromkeys(["x.y.a.test", "b.test", "10.0.0.1"], "allow")
    expected_verdicts |= dict.fromkeys(["a.test", "b.c.test", "10.0.0.2", "::1"], "ask")
    expected_verdicts["bad.a.test"] = "deny"
    assert {
        host: decide_fetch(gate, host).verdict for host in expected_verdicts
    } == expected_verdicts
    addresses = [
        "169.254.0.9",
        "100.64.0.1",
        "::ffff:10.0.0.1",
        "64:ff9b::a00:1",
        "0.0.0.0",
        "fd00::1",
    ]
    assert not any(map(is_public_address, addresses)) and is_public_address("11.0.0.1")


async def test_question_tool_exists_only_with_callback(environment, model):
    async def choose_last_option(question):
        return question.options[-1].label

    await run_task(environment)
    assert "AskUserQuestion" not in model.requests[0].tools
    question = {"question": "Which?", "options": [{"label": "A"}, {"label": "B"}]}
    todos = [{"content": "Ask", "status": "completed", "activeForm": "Asking"}]
    model.enqueue_responses(
        make_tool_call("AskUserQuestion", questions=[question]),
        make_tool_call("TodoWrite", todos=todos),
    )
    await run_task(environment, ask_user=choose_last_option)
    assert '{"Which?": "B"}' in model.tool_results[0] and "1 of 1" in model.tool_results[1]


async def test_agent_tool_obeys_rules_allowlist_and_depth_limit(environment, model):
    environment.write_settings(permissions={"deny": ["Task(Plan)"]})
    environment.write_file(".claude/agents/lead.md", "---\ntools: Agent(Explore)\n---\nLead.")
    model.enqueue_responses(
        make_tool_call("Agent", subagent_type="plan", prompt="Plan"),
        make_tool_call("Agent", subagent_type="lead", prompt="Lead"),
        make_tool_call("Agent", prompt="Unlisted"),
        "Lead answer",
        *[make_tool_call("Agent", prompt="Deeper")] * 3,
    )
    await run_task(environment)
    assert "not permitted: the `lead` agent" in model.requests[3].tool_results[0]
    assert "denied by `Task(Plan)`" in model.tool_results[0]
    assert ["Agent" in request.tools for request in model.requests[5:8]] == [True, True, False]


async def test_edit_approval_request_carries_diff(environment):
    environment.write_file("a.txt", "old")
    approver = FakeApprover()
    await call_tool(
        environment,
        "Edit",
        approver=approver,
        file_path="a.txt",
        old_string="old",
        new_string="new",
    )
    assert approver.questions[0].diff[1:] == ("old", "new")


def test_other_spellings_of_a_private_address_are_recognized():
    """A proxy would resolve these itself. Nothing is resolved or contacted here."""
    for host in ("127.1", "2130706433", "0x7f.0.0.1", "0177.0.0.1", "app.localhost"):
        assert parse_literal_address(host) == "127.0.0.1", host
    assert parse_literal_address("1.example.test") is None
    assert not any(map(is_public_address, ["fec0::1", "::10.0.0.1"]))


async def test_request_that_skips_the_address_check_goes_to_the_proxy(
    environment, web_server, monkeypatch
):
    """The HTTP client and urllib disagree about a `no_proxy` entry with a port."""
    authority, resolve_host = f"app.test:{web_server.server_port}", socket.getaddrinfo
    monkeypatch.setattr(
        socket,
        "getaddrinfo",
        lambda _, *rest, **options: resolve_host("127.0.0.1", *rest, **options),
    )
    monkeypatch.setenv("http_proxy", web_server.url)
    monkeypatch.setenv("no_proxy", authority)
    environment.write_settings(permissions={"allow": ["WebFetch"]})
    await call_tool(environment, "WebFetch", url=f"http://{authority}/page")
    assert web_server.paths == [f"http://{authority}/page"]

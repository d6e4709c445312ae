"""Tests of provider selection, credentials, and unusual response streams."""

import sys

import pytest

from skillsd.llm.config import ModelConfig
from skillsd.llm.provider import open_model
from skillsd.llm.provider_lookup import list_credential_variables
from skillsd.system import processes
from tests.support.agent_helpers import FakeApprover, expect_error, run_task
from tests.support.model_server import Fault, make_tool_call

ANTHROPIC_MODEL = "anthropic:scripted"


async def test_empty_reply_after_tool_result_is_accepted_and_can_be_continued(
    environment, each_model
):
    each_model.enqueue_responses(make_tool_call("Glob", pattern="*"), [])
    result = await run_task(environment, store=True)
    assert (result.text, result.stop_reason, len(each_model.requests)) == ("", "end_turn", 2)
    await run_task(environment, resume=True)
    messages = each_model.requests[-1].body["messages"]
    assert all(message["content"] or message.get("tool_calls") for message in messages)


@pytest.mark.parametrize("content", [[], "Half an ans"])
async def test_overloaded_error_inside_stream_is_retried(environment, model, content):
    model.enqueue_responses(Fault("overloaded", content))
    assert (await run_task(environment, model=ANTHROPIC_MODEL)).text == "Done."
    assert model.requests[0].body == model.requests[1].body


async def test_lasting_overload_fails_after_configured_retries(environment, model):
    environment.write_config("[model]\nretries = 1")
    model.default_response = Fault("overloaded")
    with expect_error("model-failed", "overloaded"):
        await run_task(environment, model=ANTHROPIC_MODEL)
    assert len(model.requests) == 2


@pytest.mark.parametrize("content", [None, "Half an ans"])
async def test_keep_alive_comments_do_not_reset_timeout(environment, model, content):
    environment.write_config("[model]\ntimeout = 1")
    model.enqueue_responses(Fault("keep-alive", content))
    with expect_error("model-failed", "timed out"):
        await run_task(environment)


async def test_length_stop_is_reported_as_cut_short(environment, each_model):
    each_model.enqueue_responses(Fault("length"))
    approver = FakeApprover()
    assert (await run_task(environment, approver=approver)).stop_reason == "max_tokens"
    assert "cut short" in approver.notices


async def test_anthropic_auth_token_is_sent_as_bearer(environment, model, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_AUTH_TOKEN", "gateway-token")
    await run_task(environment, model=ANTHROPIC_MODEL)
    headers = model.requests[0].headers
    assert (headers["authorization"], headers.get("x-api-key")) == ("Bearer gateway-token", None)


async def test_other_pydantic_ai_provider_is_accepted(environment, model, monkeypatch):
    monkeypatch.setenv("OLLAMA_BASE_URL", f"{model.url}/v1")
    assert (await run_task(environment, model="ollama:scripted:8b")).text == "Done."
    assert model.requests[0].body["model"] == "scripted:8b"


async def test_provider_without_sdk_names_package(environment, model, monkeypatch):
    monkeypatch.setitem(sys.modules, "groq", None)
    with expect_error("no-model", 'pip install "pydantic-ai-slim[groq]"'):
        await run_task(environment, model="groq:scripted")


def test_general_purpose_token_is_withheld_only_if_the_model_uses_it(monkeypatch):
    monkeypatch.setattr(processes, "_model_credential_names", set())
    names = {"VERCEL_OIDC_TOKEN", "HF_TOKEN", "COPILOT_GITHUB_TOKEN", "GITHUB_COPILOT_API_TOKEN"}
    for name in names:
        monkeypatch.setenv(name, "token")
    open_model("vercel:vendor/scripted", ModelConfig())  # sends no request
    assert names & processes.build_child_environment().keys() == {"HF_TOKEN"}
    overrides = {"VERCEL_OIDC_TOKEN": "other"}
    assert overrides.items() <= processes.build_child_environment(overrides=overrides).items()


@pytest.mark.parametrize(
    ("provider", "bedrock_key", "expected_names"),
    [
        ("anthropic", "", {"AWS_SECRET_ACCESS_KEY", "GOOGLE_APPLICATION_CREDENTIALS"}),
        ("bedrock", "key", {"AWS_SECRET_ACCESS_KEY", "GOOGLE_APPLICATION_CREDENTIALS"}),
        ("bedrock", "", {"GOOGLE_APPLICATION_CREDENTIALS"}),
        ("google-cloud", "", {"AWS_SECRET_ACCESS_KEY"}),
    ],
)
def test_cloud_login_is_withheld_only_if_the_model_uses_it(
    monkeypatch, provider, bedrock_key, expected_names
):
    monkeypatch.setattr(processes, "_model_credential_names", set())
    monkeypatch.setenv("AWS_BEARER_TOKEN_BEDROCK", bedrock_key)
    names = {"AWS_SECRET_ACCESS_KEY", "GOOGLE_APPLICATION_CREDENTIALS"}
    for name in names:
        monkeypatch.setenv(name, "value")
    processes.register_model_credentials(list_credential_variables(provider))
    assert names & processes.build_child_environment().keys() == expected_names

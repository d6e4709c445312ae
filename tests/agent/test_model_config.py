"""Tests of how the agent selects its model, endpoint and API key, and of `get_model_status`."""

import pytest

from skillsd.api.doctor import get_model_status
from tests.support.agent_helpers import FakeApprover, create_agent_session, expect_error, run_task
from tests.support.model_server import make_tool_call


@pytest.mark.filterwarnings("ignore:Model .* is deprecated")
async def test_skill_model_and_effort_apply_until_end_of_turn(environment, each_model):
    provider, model_name = {
        "openai": ("openai-chat", "gpt-5.1"),
        "anthropic": ("anthropic", "claude-opus-4-6"),
    }[each_model.api_format]
    environment.write_config(f'[model.aliases]\nsonnet = "{provider}:{model_name}"')
    environment.write_skill("deep", frontmatter="model: sonnet\neffort: high")
    each_model.enqueue_responses(make_tool_call("load_skill", name="deep"))
    async with create_agent_session(environment) as agent_session:
        await agent_session.send_message("Go on")
        await agent_session.send_message("Again")
    bodies = [request.body for request in each_model.requests]
    assert [body["model"] for body in bodies] == ["scripted", model_name, "scripted"]
    efforts = [
        body.get("reasoning_effort") or body.get("output_config", {}).get("effort")
        for body in bodies
    ]
    assert efforts == [None, "high", None]


@pytest.mark.parametrize("template", ["anthropic:other", "claude-opus-4-6", "opus", "{url}/v1"])
async def test_skill_model_of_other_provider_is_ignored_with_notice(environment, model, template):
    value = template.format(url=model.url)
    environment.write_skill("a", frontmatter=f"model: {value}")
    approver = FakeApprover()
    await run_task(environment, "/a", approver)
    assert model.requests[0].body["model"] == "scripted"
    assert value in approver.notices and "alias" in approver.notices


async def test_model_in_project_config_is_ignored(environment, model, monkeypatch):
    monkeypatch.delenv("SKILLSD_MODEL")
    config = f'[model]\nname = "openai-chat:x"\nbase_url = "{model.url}"'
    environment.write_file("skillsd.toml", config)
    with expect_error("no-model", "SKILLSD_MODEL"):
        await run_task(environment)
    assert model.requests == []


async def test_model_and_base_url_in_user_config_are_used(environment, model, monkeypatch):
    for name in ("SKILLSD_MODEL", "OPENAI_API_KEY"):
        monkeypatch.delenv(name)
    environment.write_config(f'[model]\nname = "openai-chat:mine"\nbase_url = "{model.url}/own"')
    monkeypatch.setenv("OPENAI_BASE_URL", "unusable")
    assert (await run_task(environment)).text == "Done."
    assert model.requests[0].body["model"] == "mine"


async def test_base_url_in_user_config_without_name_is_used(environment, model, monkeypatch):
    environment.write_config(f'[model]\nbase_url = "{model.url}/own"')
    monkeypatch.setenv("OPENAI_BASE_URL", "unusable")
    assert (await run_task(environment)).text == "Done."


async def test_missing_api_key_fails_before_skill_commands_run(environment, model, monkeypatch):
    for name in ("ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL"):
        monkeypatch.delenv(name)
    # If the check regresses, the request goes to the test server, not the default endpoint.
    for name in ("HTTPS_PROXY", "https_proxy"):
        monkeypatch.setenv(name, model.url)
    environment.write_skill("a", "!`touch marker`", "allowed-tools: Bash")
    with expect_error("no-model", "ANTHROPIC_API_KEY"):
        await run_task(environment, "/a", model="anthropic:x")
    assert not (environment.repo / "marker").exists()


@pytest.mark.parametrize(("api_key", "expected"), [("", "none"), (" pasted\r\n", "pasted")])
async def test_api_key_that_is_empty_or_padded_is_normalized(
    environment, model, monkeypatch, api_key, expected
):
    monkeypatch.setenv("OPENAI_API_KEY", api_key)
    await run_task(environment)
    assert model.requests[0].headers["authorization"] == f"Bearer {expected}"


async def test_api_key_with_invalid_characters_fails_without_leaking(
    environment, model, monkeypatch
):
    monkeypatch.setenv("OPENAI_API_KEY", "“SECRET”")
    with expect_error("no-model", "OPENAI_API_KEY") as raised:
        await run_task(environment)
    assert "SECRET" not in raised.value.message


async def test_base_url_without_scheme_fails_and_names_variable(environment, model, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", model.url.removeprefix("http://"))
    with expect_error("no-model", "OPENAI_BASE_URL"):
        await run_task(environment)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("options", "code"), [([], "no-model"), (["--model", "gpt"], "unknown-model")]
)
def test_run_command_without_valid_model_fails(environment, options, code):
    assert environment.run_json("run", "hello", *options)["error"]["code"] == code


def test_get_model_status_names_model_and_host_but_not_api_key(environment, model, monkeypatch):
    settings = environment.create_host().get_snapshot().settings
    status = get_model_status(settings)
    assert status.ready and "openai-chat:scripted" in status.detail
    assert f"127.0.0.1:{model.server_port}" in status.detail
    assert model.environment["OPENAI_API_KEY"] not in status.detail
    monkeypatch.delenv("SKILLSD_MODEL")
    assert not get_model_status(settings).ready

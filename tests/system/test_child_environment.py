"""Tests that `build_child_environment` removes secret variables and keeps the others."""

import pytest

from skillsd.system.processes import build_child_environment

MODEL_KEY_NAMES = """
    ANTHROPIC_API_KEY ANTHROPIC_AUTH_TOKEN ANTHROPIC_CUSTOM_HEADERS OPENAI_API_KEY OPENAI_API_KEY_2
    VITE_OPENAI_API_KEY CLAUDE_CODE_OAUTH_TOKEN GOOGLE_API_KEY GOOGLE_GENERATIVE_AI_API_KEY
    GEMINI_API_KEY CO_API_KEY PERPLEXITY_API_KEY PYDANTIC_AI_GATEWAY_API_KEY
    AWS_BEARER_TOKEN_BEDROCK SKILLSD_REGISTRY_TOKEN
""".split()
OTHER_NAMES = """
    GOOGLE_MAPS_API_KEY GOOGLE_CLIENT_SECRET GOOGLE_OAUTH_ACCESS_TOKEN CO_DEPLOY_TOKEN GITHUB_TOKEN
    CISCO_API_KEY CLAUDE_CODE_MAX_OUTPUT_TOKENS CLAUDE_PLUGIN_OPTION_API_KEY
""".split()


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *((name, "value") for name in MODEL_KEY_NAMES),
        ("OPENAI_BASE_URL", "https://host/v1?key=value"),
        ("SKILLSD_REGISTRY", "postgresql://me:tulip@host/skills"),
        ("SKILLSD_REGISTRY", " https://tulip@host"),
        ("SKILLSD_REGISTRY", "me:tulip@host"),
        ("SKILLSD_REGISTRY_DATABASE", "postgresql+psycopg://me:a/b@host/skills"),
        ("SKILLSD_REGISTRY_DATABASE", "postgresql:///skills?host=db&password=tulip"),
    ],
)
def test_child_environment_secret_variable_is_removed(monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    assert name not in build_child_environment()


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *((name, "value") for name in OTHER_NAMES),
        ("GOOGLE_SHEET_URL", "https://host/sheet?gid=1"),
        ("SKILLSD_REGISTRY", "https://host:8765/team"),
        ("SKILLSD_REGISTRY", r"C:\Users\me@team\registry.sqlite"),
        ("SKILLSD_REGISTRY_DATABASE", "postgresql://me@host:5432/skills?sslmode=require"),
    ],
)
def test_child_environment_other_variable_is_inherited(monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    assert build_child_environment()[name] == value

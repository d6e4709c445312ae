"""Selects the model. Only the user's configuration sets a provider, endpoint or API key."""

import os
import re
from collections.abc import Mapping
from typing import NamedTuple

from skillsd.errors import ErrorCode, SkillsdError
from skillsd.settings.config import Config, get_user_config_path
from skillsd.settings.layers import Settings
from skillsd.settings.model_policy import find_model_violation, find_provider_violation
from skillsd.spelling import format_suggestion
lazy from skillsd.llm.provider_lookup import find_provider_class

#: The API key variables of the providers whose SDKs skillsd depends on.
PROVIDER_KEY_VARIABLES = {
    "anthropic": "ANTHROPIC_API_KEY",
    "openai": "OPENAI_API_KEY",
    "openai-chat": "OPENAI_API_KEY",
    "openai-responses": "OPENAI_API_KEY",
}
BEARER_TOKEN_VARIABLE = "ANTHROPIC_AUTH_TOKEN"
_ENDPOINT_URL_PATTERN = re.compile(
    r"https?://([^/@\s]*@)?(?P<host>([\w.-]+|\[[\da-f:.]+\])(:\d{1,5})?)(/\S*)?", re.IGNORECASE
)
_CLAUDE_CODE_ALIASES = ("haiku", "sonnet", "opus", "opusplan", "fable", "best")


class InvalidReplyError(SkillsdError):
    """An error for a model that responded, but with an unusable reply."""


class ModelConfig(NamedTuple):
    """The `[model]` configuration table. It is never read from a project."""

    name: str = ""
    #: The endpoint for every model of `name`'s provider or, with no `name`, for every model.
    base_url: str = ""
    aliases: Mapping[str, str] = {}
    max_turns: int = 50
    #: 0 selects the provider's default.
    max_tokens: int = 0
    retries: int = 2
    #: Seconds without response content after which a request fails.
    timeout: float = 300.0

    def resolve_alias(self, alias: str) -> str | None:
        """Return the model for the case-insensitive `alias`, or None."""
        return next(
            (model for name, model in self.aliases.items() if name.lower() == alias.lower()), None
        )

    def get_endpoint(self, model: str) -> str:
        """Return `base_url` if it applies to the provider of `model`, otherwise an empty string."""
        configured_model = self.resolve_alias(self.name.strip()) or self.name.strip()
        is_applicable = not configured_model or get_provider_name(model) == get_provider_name(
            configured_model
        )
        return self.base_url.strip() if is_applicable else ""


class ProviderConnection(NamedTuple):
    """The API key and endpoint of a provider. An unset field is an empty string."""

    api_key: str
    endpoint: str
    host: str
    #: Whether `api_key` is the value of `BEARER_TOKEN_VARIABLE`.
    is_bearer_token: bool = False


def get_provider_name(model: str) -> str:
    return model.partition(":")[0]


def read_model_config(config: Config) -> ModelConfig:
    """Return the `[model]` table. Raise `invalid-settings` if a number is below its minimum."""
    model_config = config.get_section("model", ModelConfig)
    for field, minimum in (("max_turns", 1), ("timeout", 1), ("retries", 0), ("max_tokens", 0)):
        if not (value := getattr(model_config, field)) >= minimum:
            message = (
                f"{config.user.path}: `model.{field}` must be at least {minimum}; got {value}."
            )
            raise SkillsdError(ErrorCode.INVALID_SETTINGS, message)
    return model_config


def _get_configured_name(model_config: ModelConfig, requested_model: str | None) -> str:
    candidates = (requested_model or "", os.environ.get("SKILLSD_MODEL", ""), model_config.name)
    return next(filter(None, map(str.strip, candidates)), "")


def is_model_configured(config: Config) -> bool:
    return bool(_get_configured_name(read_model_config(config), None))


def choose_model(config: Config, requested_model: str | None = None) -> str:
    """Return `requested_model`, else `SKILLSD_MODEL`, else `model.name`, as `provider:name`."""
    model_config = read_model_config(config)
    name = _get_configured_name(model_config, requested_model)
    if not name:
        raise SkillsdError(
            ErrorCode.NO_MODEL,
            "No model is configured. Set SKILLSD_MODEL to `anthropic:NAME`, `openai:NAME` or, "
            "with OPENAI_BASE_URL for a local server, `openai-chat:NAME`. Or set `name` "
            f"under [model] in {get_user_config_path()}.",
        )
    return _validate_model_name(model_config.resolve_alias(name) or name)


def choose_permitted_model(settings: Settings, requested_model: str | None = None) -> str:
    """Return the result of `choose_model`.

    Raise `permission-denied` if `settings` forbid that model or its endpoint.
    """
    model = choose_model(settings.config, requested_model)
    if violation := find_policy_violation(settings, model):
        raise SkillsdError(ErrorCode.PERMISSION_DENIED, violation)
    return model


def find_policy_violation(settings: Settings, model: str) -> str | None:
    """Return a message naming the setting that forbids `model` or its endpoint, or None."""
    endpoint = read_model_config(settings.config).get_endpoint(model)
    endpoint = endpoint or os.environ.get("ANTHROPIC_BASE_URL", "").strip()
    violation = find_model_violation(settings, model)
    return violation or find_provider_violation(settings, get_provider_name(model), endpoint)


def _validate_model_name(model: str) -> str:
    """Return `model` if it is `provider:name` with a known provider, or raise `unknown-model`."""
    provider, _, name = model.partition(":")
    if name and (provider in PROVIDER_KEY_VARIABLES or find_provider_class(provider)):
        return model
    message = (
        f"`{model[:200]}` is not a valid model name. Use `PROVIDER:NAME` with one of "
        f"{', '.join(PROVIDER_KEY_VARIABLES)}, or another provider of pydantic-ai."
        f"{format_suggestion(provider, PROVIDER_KEY_VARIABLES) if name else ''}"
        " For another compatible server, use `openai-chat:NAME` with OPENAI_BASE_URL."
    )
    raise SkillsdError(ErrorCode.UNKNOWN_MODEL, message)


def resolve_connection(model: str, model_config: ModelConfig) -> ProviderConnection:
    """Return the API key and endpoint for `model`. Raise `no-model` if they are unusable.

    A provider that is not in `PROVIDER_KEY_VARIABLES` reads its own variables when it is opened.
    """
    provider = get_provider_name(model)
    key_variable = PROVIDER_KEY_VARIABLES.get(provider, "")
    endpoint = model_config.get_endpoint(model)
    endpoint_source = (
        "`base_url` under [model]" if endpoint else key_variable.replace("API_KEY", "BASE_URL")
    )
    endpoint = endpoint or os.environ.get(endpoint_source, "").strip()
    # As in Claude Code, the token takes precedence over the key.
    if provider == "anthropic" and os.environ.get(BEARER_TOKEN_VARIABLE, "").strip():
        key_variable = BEARER_TOKEN_VARIABLE
    api_key = os.environ.get(key_variable, "").strip()
    if key_variable and not (api_key or endpoint):
        raise SkillsdError(
            ErrorCode.NO_MODEL,
            f"The model `{model}` requires an API key. Set {key_variable} in the environment.",
        )
    if not (api_key.isascii() and api_key.isprintable()):
        raise SkillsdError(
            ErrorCode.NO_MODEL,
            f"{key_variable} contains a non-ASCII or control character. Set it to a valid API key.",
        )
    url_match = _ENDPOINT_URL_PATTERN.fullmatch(endpoint)
    if endpoint and not url_match:
        raise SkillsdError(
            ErrorCode.NO_MODEL,
            f"{endpoint_source} is not a valid endpoint URL for the model `{model}`. "
            "Set it to an HTTP or HTTPS URL such as http://127.0.0.1:8080/v1.",
        )
    host = url_match["host"] if url_match else ""
    return ProviderConnection(api_key, endpoint, host, key_variable == BEARER_TOKEN_VARIABLE)


def resolve_model_field(
    field_value: str, current_model: str, model_config: ModelConfig, *, trusted: bool
) -> tuple[str, str | None]:
    """Return the model for a skill's or agent's `model` value, and the reason for any fallback.

    The fallback is `current_model`. `field_value` can select another provider only through one of
    the user's aliases.
    """
    requested_model = re.sub(r"\[1m\]$", "", field_value.strip(), flags=re.I)
    if requested_model.lower() in ("", "inherit", "default"):
        return current_model, None
    if aliased_model := model_config.resolve_alias(requested_model):
        return _validate_model_name(aliased_model), None
    provider = get_provider_name(current_model)
    explicit_provider = (
        get_provider_name(requested_model)
        if get_provider_name(requested_model) in (*PROVIDER_KEY_VARIABLES, provider)
        else ""
    )
    implied_provider = explicit_provider or (
        "anthropic" if requested_model.startswith("claude-") else provider
    )
    is_valid_name = re.fullmatch(r"\w[\w.:/@-]*", requested_model) and "//" not in requested_model
    if (
        trusted
        and is_valid_name
        and implied_provider == provider
        and requested_model.lower() not in _CLAUDE_CODE_ALIASES
    ):
        return (requested_model if explicit_provider else f"{provider}:{requested_model}"), None
    reason = (
        f"`model: {field_value}` has no alias under [model.aliases], so {current_model} is used."
    )
    return current_model, reason

"""Opens a pydantic-ai model, and converts its exceptions to `SkillsdError`."""

import inspect
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, cast

import pydantic_ai
from pydantic_ai import exceptions
from pydantic_ai.models import Model, infer_model
from pydantic_ai.providers import Provider, infer_provider, infer_provider_class
from pydantic_ai.settings import ModelSettings
lazy from anthropic import AsyncAnthropic

from skillsd.errors import ErrorCode, SkillsdError
from skillsd.llm.config import (
    BEARER_TOKEN_VARIABLE,
    PROVIDER_KEY_VARIABLES,
    InvalidReplyError,
    ModelConfig,
    ProviderConnection,
    get_provider_name,
    resolve_connection,
)
from skillsd.llm.provider_lookup import list_credential_variables, make_missing_sdk_error
from skillsd.system.log import log_debug
from skillsd.system.processes import register_model_credentials
from skillsd.system.text import collapse_to_line

# The banner also starts a daily version check, and skillsd must contact only the user's model.
pydantic_ai.BANNER_ENABLED = False

_TIMEOUT_MESSAGE = "timed out. Try again, or increase `timeout` under [model]."
_MESSAGES_BY_ERROR_TYPE: tuple[tuple[type[Exception], str], ...] = (
    (exceptions.ModelRateLimitError, "exceeded a rate limit. Wait, then try again."),
    (exceptions.ModelQuotaExceededError, "exceeded its quota. Check the account's billing."),
    (exceptions.ModelAuthenticationError, "rejected the API key. Check the key."),
    (exceptions.ModelNotFoundError, "was not found. Check its name and the endpoint."),
    (exceptions.ModelOverloadedError, "is overloaded. Wait, then try again."),
    (exceptions.ModelTimeoutError, _TIMEOUT_MESSAGE),
    (exceptions.ModelRequestTimeout, _TIMEOUT_MESSAGE),
    (TimeoutError, _TIMEOUT_MESSAGE),
    (exceptions.ModelConnectionError, "could not be reached, or dropped the connection."),
    (exceptions.ToolRetriesExceeded, "repeatedly made malformed tool calls. Try another model."),
    (
        exceptions.OutputTokenLimitExceeded,
        "reached its output token limit. Increase `max_tokens` under [model].",
    ),
    (exceptions.UnexpectedModelBehavior, "returned an unusable reply. Try again."),
)


def open_model(name: str, model_config: ModelConfig) -> Model:
    """Return the model `name`. Use it with `async with`, which closes its connections."""
    connection = resolve_connection(name, model_config)
    log_debug(
        "model.opened",
        name=name,
        has_key=bool(connection.api_key),
        has_endpoint=bool(connection.endpoint),
    )
    register_model_credentials(list_credential_variables(get_provider_name(name)))
    try:
        return infer_model(name, lambda provider: _create_provider(provider, connection))
    except ImportError as error:
        raise make_missing_sdk_error(get_provider_name(name), error) from None
    except exceptions.UserError as error:
        raise SkillsdError(
            ErrorCode.NO_MODEL, f"The client for the model `{name}` failed to initialize: {error}"
        ) from None


def _create_provider(provider_name: str, connection: ProviderConnection) -> Provider[Any]:
    create_provider: Callable[..., Provider[Any]] = infer_provider_class(provider_name)
    base_url = connection.endpoint or None
    if connection.is_bearer_token:
        client = AsyncAnthropic(auth_token=connection.api_key, base_url=base_url)
        return create_provider(anthropic_client=client)
    if provider_name in PROVIDER_KEY_VARIABLES:
        # The SDKs require an API key even for a local server that needs none.
        return create_provider(api_key=connection.api_key or "none", base_url=base_url)
    if base_url is None:
        return infer_provider(provider_name)
    if "base_url" not in inspect.signature(create_provider).parameters:
        message = (
            f"The provider `{provider_name}` does not accept `base_url` under [model]. "
            "Remove that key, or use `openai-chat:NAME`."
        )
        raise SkillsdError(ErrorCode.NO_MODEL, message)
    return create_provider(base_url=base_url)


def build_request_settings(model_config: ModelConfig, effort: str = "") -> ModelSettings:
    settings = ModelSettings(timeout=model_config.timeout, max_retries=model_config.retries)
    # Keep-alive comments reset `timeout`, which applies to each read from the socket.
    settings["first_event_timeout"] = model_config.timeout
    if model_config.max_tokens:
        settings["max_tokens"] = model_config.max_tokens
    if effort:
        settings["thinking"] = cast(Any, effort)
    return settings


@contextmanager
def convert_model_errors(name: str | Callable[[], str]) -> Iterator[None]:
    """Convert pydantic-ai errors in the block to `model-failed`.

    `name` is the model's name, or a function that returns it.
    """
    try:
        yield
    except (exceptions.AgentRunError, exceptions.UserError) as error:
        raise make_model_error(name if isinstance(name, str) else name(), error) from None


def is_context_overflow(error: Exception) -> bool:
    """Return whether `error` reports an oversized request.

    pydantic-ai does not recognize llama.cpp's error type for that condition.
    """
    if isinstance(error, exceptions.ModelContextWindowExceededError):
        return True
    return isinstance(error, exceptions.ModelHTTPError) and (
        error.status_code == 413 or "exceed_context_size_error" in str(error.body)
    )


def is_overloaded_stream(error: Exception) -> bool:
    """Return whether `error` reports an overload inside a stream, which no SDK retries."""
    is_http_failure = isinstance(error, exceptions.ModelHTTPError) and not error.in_stream
    return isinstance(error, exceptions.ModelOverloadedError) and not is_http_failure


def make_model_error(name: str, error: Exception) -> SkillsdError:
    """Convert `error` from the model `name` to `model-failed`, with the API key redacted."""
    log_debug("model.failed", name=name, error_type=type(error).__name__)
    summary = next(
        (text for error_type, text in _MESSAGES_BY_ERROR_TYPE if isinstance(error, error_type)),
        "failed.",
    )
    if is_context_overflow(error):
        summary = "exceeded its context window. Shorten the message, or use a larger model."
    detail = str(getattr(error, "message", error))
    # Some servers echo the API key that they reject.
    key_variables = list_credential_variables(get_provider_name(name))
    for variable in (*key_variables, *PROVIDER_KEY_VARIABLES.values(), BEARER_TOKEN_VARIABLE):
        if len(key := os.environ.get(variable, "").strip()) >= 8:
            detail = detail.replace(key, "[key]")
    message = f"The model {name} {summary} ({collapse_to_line(detail, 400)})"
    error_class = (
        InvalidReplyError if isinstance(error, exceptions.UnexpectedModelBehavior) else SkillsdError
    )
    return error_class(ErrorCode.MODEL_FAILED, message)

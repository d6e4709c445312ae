"""Finds pydantic-ai's class for a provider. The import is slow, so keep it lazy."""

import os
import re
from typing import Any

from pydantic_ai.exceptions import UserError
from pydantic_ai.providers import Provider, infer_provider_class

from skillsd.errors import ErrorCode, SkillsdError

#: The tokens that providers read but omit from `credential_env_vars`.
_UNDECLARED_CREDENTIAL_VARIABLES = {
    "cloudflare": ("CLOUDFLARE_API_TOKEN",),
    "github": ("GITHUB_API_KEY",),
    "google-cloud": ("GOOGLE_APPLICATION_CREDENTIALS", "GOOGLE_API_KEY", "GEMINI_API_KEY"),
    "snowflake": ("SNOWFLAKE_TOKEN",),
    "system-one": ("SYSTEM_ONE_API_KEY",),
}
_BEDROCK_KEY_VARIABLE = "AWS_BEARER_TOKEN_BEDROCK"
_AWS_LOGIN_VARIABLES = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN")


def find_provider_class(provider_name: str) -> type[Provider[Any]] | None:
    """Return the class of `provider_name`, or None. Raise `no-model` if its SDK is absent."""
    try:
        return infer_provider_class(provider_name)
    except ImportError as error:
        raise make_missing_sdk_error(provider_name, error) from None
    except ValueError, UserError:
        return None


def list_credential_variables(provider_name: str) -> tuple[str, ...]:
    """Return the environment variables from which `provider_name` reads its key."""
    if provider_name in ("bedrock", "bedrock-mantle"):
        has_key = os.environ.get(_BEDROCK_KEY_VARIABLE)
        return (_BEDROCK_KEY_VARIABLE,) if has_key else _AWS_LOGIN_VARIABLES
    if provider_name in _UNDECLARED_CREDENTIAL_VARIABLES:
        return _UNDECLARED_CREDENTIAL_VARIABLES[provider_name]
    provider_class = find_provider_class(provider_name)
    return provider_class.credential_env_vars if provider_class else ()


def make_missing_sdk_error(provider_name: str, error: ImportError) -> SkillsdError:
    """Return a `no-model` error that names the package to install for `provider_name`."""
    requirement = re.search(r"pydantic-ai-slim\[[\w,-]+\]", str(error))
    remediation = (
        f'Install it beside skillsd: `pipx inject --force skillsd "{requirement[0]}"`, '
        f'or `pip install "{requirement[0]}"` in a virtual environment.'
        if requirement
        else str(error)
    )
    message = f"The SDK of the provider `{provider_name}` is not installed. {remediation}"
    return SkillsdError(ErrorCode.NO_MODEL, message)

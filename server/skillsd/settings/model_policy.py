"""Claude Code's settings that restrict models, providers and effort."""

import re

from skillsd.format.fields import EFFORT_LEVELS
from skillsd.format.values import to_list
from skillsd.settings.layers import Settings

_FAMILIES = ("haiku", "sonnet", "opus", "fable")
_LOGIN_KEYS = (
    "forceLoginMethod",
    "forceLoginOrgUUID",
    "forceLoginGatewayUrl",
    "enforceAnthropicSignIn",
)
_ANTHROPIC_ENDPOINTS = ("", "https://api.anthropic.com")


def _normalize_model_name(name: object) -> str:
    """Return a model's id without skillsd's provider prefix or a context-size suffix."""
    text = str(name).strip().lower().removesuffix("[1m]")
    return re.sub(r"^(?:anthropic|openai[\w-]*):", "", text)


def _matches_model(entry: str, name: str, *, is_exact: bool = False) -> bool:
    """Return whether `entry`, a family or an id, matches `name` in any provider's format."""
    if entry in _FAMILIES:
        return entry in re.split(r"[^a-z]+", name)
    # `claude-opus-5-0` names version 5 alone.
    is_exact, entry = is_exact or entry.endswith("-0"), entry.removesuffix("-0")
    suffix = r"(?:[-@]\d{8})?(?:-v\d+(?::\d+)?)?" if is_exact else r"(?:[-@:.].*)?"
    return bool(entry and re.fullmatch(rf"(?:.*[./])?{re.escape(entry)}{suffix}", name))


def _is_model_listed(entries: list[str], name: str, is_exact: bool) -> bool:
    ids = [entry for entry in entries if entry not in _FAMILIES]
    # An id narrows its family's entry to the ids that are listed.
    families = (
        entry
        for entry in entries
        if entry in _FAMILIES and not any(_matches_model(entry, model_id) for model_id in ids)
    )
    return any(_matches_model(entry, name, is_exact=is_exact) for entry in (*ids, *families))


def find_model_violation(settings: Settings, model: str) -> str | None:
    """Return a message if settings forbid `model`, or None. Every tier's list must permit it."""
    name = _normalize_model_name(model)
    for layer, entry in settings.get_items("deniedModels"):
        if _matches_model(_normalize_model_name(entry), name):
            return f"`deniedModels` in {layer.path} blocks {model}."
    is_exact = any(value == "exact" for _, value in settings.get_values("availableModelsMatch"))
    allowlists = settings.get_values("availableModels")
    for layer, _ in allowlists:
        values = (value for other_layer, value in allowlists if other_layer.tier == layer.tier)
        entries = [_normalize_model_name(entry) for value in values for entry in to_list(value)]
        if not _is_model_listed(entries, name, is_exact):
            permitted = ", ".join(entries) or "none"
            return (
                f"`availableModels` in {layer.path} does not list {model}. "
                f"Permitted models: {permitted}."
            )
    return None


def find_provider_violation(settings: Settings, provider: str, endpoint: str) -> str | None:
    """Return a message if managed settings forbid an API key for `provider` at `endpoint`."""
    for key in _LOGIN_KEYS:
        for layer, value in settings.get_values(key):
            if layer.tier == "managed" and value:
                return f"`{key}` in {layer.path} requires a sign-in, and skillsd uses API keys."
    endpoint = endpoint.rstrip("/")
    pinned_endpoints = [
        str(variables.get("ANTHROPIC_BASE_URL")).rstrip("/")
        for layer, variables in settings.get_values("env")
        if layer.tier == "managed" and isinstance(variables, dict)
    ]
    required_provider = None
    if provider == "anthropic" and endpoint in _ANTHROPIC_ENDPOINTS:
        required_provider = "anthropic"
    elif provider == "anthropic" and endpoint in pinned_endpoints:
        required_provider = "customEndpoint"
    for layer, providers in settings.get_values("allowedProviders"):
        if required_provider is None or required_provider not in to_list(providers):
            return f"`allowedProviders` in {layer.path} does not allow this {provider} endpoint."
    return None


def cap_effort(settings: Settings, model: str, effort: str) -> str:
    """Return `effort`, where empty means the model's default, lowered to `maxEffortLevel`."""
    caps = {layer.path: value for layer, value in settings.get_values("maxEffortLevel")}
    for layer, by_model in settings.get_values("modelSettings"):
        if not isinstance(by_model, dict):
            continue
        for entry, values in by_model.items():
            applies = _matches_model(_normalize_model_name(entry), _normalize_model_name(model))
            if applies and isinstance(values, dict) and "maxEffortLevel" in values:
                caps[layer.path] = values["maxEffortLevel"]
    names = (str(cap).strip().lower() for cap in caps.values())
    rank = min(
        (EFFORT_LEVELS.index(name) if name in EFFORT_LEVELS else 0 for name in names), default=None
    )
    if rank is None or rank >= EFFORT_LEVELS.index(effort or "high"):
        return effort
    return EFFORT_LEVELS[rank]

"""Describes the settings that restrict skillsd, for `doctor`."""

from collections.abc import Iterator

from skillsd.settings.keys import SWITCHES
from skillsd.settings.layers import Settings
from skillsd.settings.sandbox_policy import should_deny_unsandboxed_commands

_SWITCH_EFFECTS = {
    "disableSkillShellExecution": "Skills' commands are not run.",
    "disableSideloadFlags": "`--plugin-dir` and an editor's MCP servers are rejected.",
    "allowManagedHooksOnly": "Only managed hooks run.",
    "allowManagedPermissionRulesOnly": "Only managed allow rules apply.",
    "permissions.blockReadsOutsideWorkingDirectories": (
        "Reads outside the working directories are denied, and commands that may read there "
        "require approval."
    ),
    "permissions.blockWritesOutsideWorkingDirectories": (
        "Writes outside the working directories are denied."
    ),
    "permissions.denyInsteadOfPrompting": "Calls that require approval are denied.",
}
_VALUE_EFFECTS = {
    "availableModels": "Models that are not listed are rejected.",
    "deniedModels": "The listed models are rejected.",
    "allowedProviders": "Providers that are not listed are rejected.",
    "maxEffortLevel": "Effort is capped.",
    "agent": "The named agent's tool limits and hooks apply to every run.",
    "allowedMcpServers": "MCP servers that are not listed are not connected.",
    "deniedMcpServers": "The listed MCP servers are not connected.",
}
_MODE_EFFECTS = {
    "plan": "Writes and commands that are not read-only require approval.",
    "dontask": "Calls that require approval are denied.",
}


def describe_restrictions(settings: Settings) -> Iterator[str]:
    """Yield a line for each restricting key that is active, with its file and its effect."""
    outcome = "are denied" if should_deny_unsandboxed_commands(settings) else "require approval"
    sandbox_effect = f"skillsd cannot sandbox commands, so those that are not read-only {outcome}."
    effects = _SWITCH_EFFECTS | {"sandbox.enabled": sandbox_effect}
    for key in SWITCHES:
        if key in effects and settings.is_switch_on(key):
            yield f"{settings.describe_switch(key)}: {effects[key]}"
    for key, effect in _VALUE_EFFECTS.items():
        yield from (f"`{key}` in {layer.path}: {effect}" for layer, _ in settings.get_values(key))
    for layer, value in settings.get_values("permissions.defaultMode"):
        mode = str(value).strip().lower()
        if mode in settings.permission_modes and mode in _MODE_EFFECTS:
            yield f"`permissions.defaultMode` in {layer.path}: {_MODE_EFFECTS[mode]}"

"""Maps the keys of a settings file to those that skillsd applies, including misspelt ones."""

from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

from skillsd.system.json_store import JsonObject
lazy from skillsd.format.fields import fold_key
lazy from skillsd.spelling import suggest_correction

#: Boolean keys. True restricts. Only `disableBundledSkills` can be reset by a higher layer.
SWITCHES = (
    "disableSkillShellExecution",
    "disableBundledSkills",
    "disableSideloadFlags",
    "disableCommandPluginSources",
    "allowManagedHooksOnly",
    "allowManagedMcpServersOnly",
    "allowManagedPermissionRulesOnly",
    "permissions.blockReadsOutsideWorkingDirectories",
    "permissions.blockWritesOutsideWorkingDirectories",
    "permissions.denyInsteadOfPrompting",
    "sandbox.enabled",
)
#: Keys that Claude Code honours only in managed settings.
MANAGED_ONLY_KEYS = frozenset(
    """allowManagedHooksOnly allowManagedMcpServersOnly allowManagedPermissionRulesOnly
    disableSideloadFlags strictPluginOnlyCustomization strictKnownMarketplaces allowedMarketplaces
    blockedMarketplaces allowedProviders availableModelsMatch deniedModels policyHelper
    enforceAnthropicSignIn forceLoginGatewayUrl disableCommandPluginSources""".split()
)
_OBJECT_KEYS = ("permissions", "sandbox", "sandbox.filesystem", "sandbox.credentials")
_OTHER_KEYS = """permissions.allow permissions.ask permissions.deny permissions.defaultMode
    permissions.additionalDirectories skillOverrides enabledPlugins hooks disableAllHooks agent env
    autoMemoryEnabled availableModels maxEffortLevel modelSettings forceLoginMethod
    forceLoginOrgUUID allowedMcpServers deniedMcpServers sandbox.excludedCommands
    sandbox.allowUnsandboxedCommands sandbox.filesystem.denyRead sandbox.filesystem.ask
    sandbox.credentials.files sandbox.credentials.envVars pluginConfigs
    claudeMdExcludes enabledMcpjsonServers disabledMcpjsonServers
    extraKnownMarketplaces""".split()
_DENY_SYNONYMS = (
    "denied denies denylist denyrules deniedtools disallow disallowed disallowedtools block blocked"
    " blocklist forbid forbidden"
).split()
_GUARD_EVENTS = ("pretooluse", "preskillshellcommand")


class SettingsEntry(NamedTuple):
    key: str
    value: Any
    #: The key as it appears in the file, if it is misspelt or at the wrong depth.
    misspelling: str | None = None


_KEYS = {key.lower(): key for key in (*SWITCHES, *MANAGED_ONLY_KEYS, *_OBJECT_KEYS, *_OTHER_KEYS)}


@cache
def _build_correction_table(in_sandbox: bool) -> dict[str, str]:
    """Map lowercase key variants to canonical keys.

    `in_sandbox` selects a separate table, because the keys under `sandbox` have generic names.
    """
    keys = [key for key in _KEYS.values() if key not in ("agent", "env")]
    table = {name: "permissions.deny" for name in _DENY_SYNONYMS if not in_sandbox}
    for key in keys:
        if key.startswith("sandbox.") == in_sandbox:
            table[key.rpartition(".")[2].lower()] = key
        if not in_sandbox:
            table[key.replace(".", "").lower()] = key
    return table


def iter_entries(
    values: JsonObject, parent: str = "", misspelling: str | None = None
) -> Iterator[SettingsEntry]:
    """Yield a `SettingsEntry`, with a dotted key, for each known key of `values`.

    A key of `_OBJECT_KEYS` is yielded itself only if its value is not an object.
    """
    for name, value in values.items():
        name = name.strip()
        key = None if "." in name else _KEYS.get(f"{parent}.{name}".lstrip(".").lower())
        entry_misspelling = misspelling
        if key is None:
            key, entry_misspelling = _infer_key(name, value, parent), misspelling or name
            if _fold_ascii_key(name) in _GUARD_EVENTS:
                key, value = "hooks", {name: value}
            elif key is None and not parent and _has_nested_restrictions(name, value):
                yield from iter_entries(value, "", entry_misspelling)
        if key in _OBJECT_KEYS and isinstance(value, dict):
            yield from iter_entries(value, key, entry_misspelling)
        elif key and value is not None:
            yield SettingsEntry(key, value, entry_misspelling)


def _fold_ascii_key(name: str) -> str:
    """Normalize `name` and remove non-ASCII letters, so that a `deny` key with them applies."""
    return fold_key(name).encode("ascii", "ignore").decode()


def _has_nested_restrictions(name: str, value: object) -> bool:
    """Return whether `value`, under the unknown key `name`, contains restricting settings."""
    if not isinstance(value, dict) or name == "autoMode":
        return False
    return any(key in value for key in ("deny", "permissions", "skillOverrides"))


def _infer_key(name: str, value: object, parent: str) -> str | None:
    """Return the known key that the unknown `name` under `parent` probably means, or None."""
    corrections, folded = (
        _build_correction_table(parent.startswith("sandbox")),
        _fold_ascii_key(name),
    )
    if key := corrections.get(folded) or corrections.get(
        suggest_correction(folded, corrections) or ""
    ):
        return key
    if parent == "permissions" and isinstance(value, list) and value:
        return "permissions.allow" if "allow" in folded else "permissions.ask"
    return None


def is_object_key(key: str) -> bool:
    return key in _OBJECT_KEYS or key in ("skillOverrides", "enabledPlugins")

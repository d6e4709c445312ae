"""Applies managed settings to plugins."""

from skillsd.catalog.plugins.origins import SKILLS_DIRECTORY_SOURCE, PluginCandidate
from skillsd.catalog.plugins.reader import get_object
from skillsd.catalog.skill import Plugin
from skillsd.settings.layers import Settings
from skillsd.system.json_store import JsonObject
lazy from skillsd.settings.marketplace_policy import find_marketplace_violation

_MARKETPLACE_KEYS = ("strictKnownMarketplaces", "allowedMarketplaces", "blockedMarketplaces")
_CUSTOMIZATION_KINDS = ("skills", "agents", "hooks", "mcp")


def find_policy_violation(settings: Settings, candidate: PluginCandidate) -> str | None:
    """Return the reason that managed settings forbid `candidate`, or None."""
    if candidate.origin == "inline":
        if settings.is_switch_on("disableSideloadFlags"):
            return (
                f"{settings.describe_switch('disableSideloadFlags')} forbids --plugin-dir. "
                "Remove the option, or install the plugin from a marketplace."
            )
        return None
    source = candidate.marketplace_source
    if source == SKILLS_DIRECTORY_SOURCE and any(
        map(settings.is_restricted_to_plugins, _CUSTOMIZATION_KINDS)
    ):
        return "`strictPluginOnlyCustomization` forbids plugins of a project or skills directory."
    if get_object(candidate.entry, "source").get("source") == "command" and (
        reason := find_command_violation(settings)
    ):
        return reason
    if candidate.origin == "skillsd":
        for plugin_id, state in _get_managed_states(settings).items():
            if state is False and plugin_id.partition("@")[0] == candidate.default_name:
                return f"Managed settings disable `{plugin_id}` under `enabledPlugins`."
    return find_source_violation(settings, source)


def find_source_violation(settings: Settings, source: JsonObject) -> str | None:
    """Return the reason that managed settings forbid the marketplace `source`, or None."""
    if not any(map(settings.get_values, _MARKETPLACE_KEYS)):
        return None
    if source != SKILLS_DIRECTORY_SOURCE:
        return find_marketplace_violation(settings, source)
    for key in filter(settings.get_values, _MARKETPLACE_KEYS):
        is_listed = any(entry == source for _, entry in settings.get_items(key))
        if is_listed == (key == "blockedMarketplaces"):
            return (
                f"`{key}` in {settings.get_values(key)[-1][0].path} forbids plugins of a project "
                "or skills directory."
            )
    return None


def find_command_violation(settings: Settings) -> str | None:
    """Return the reason that managed settings forbid running a marketplace's commands, or None."""
    is_set = settings.get_values("disableCommandPluginSources")
    switch = "disableCommandPluginSources" if is_set else "allowManagedHooksOnly"
    if settings.is_switch_on(switch):
        return f"{settings.describe_switch(switch)} forbids commands that a marketplace declares."
    return None


def is_managed_plugin(settings: Settings, plugin: Plugin) -> bool:
    return plugin.origin == "claude-code" and plugin.id in _get_managed_states(settings)


def _get_managed_states(settings: Settings) -> JsonObject:
    return {
        plugin_id: state
        for layer, states in settings.get_values("enabledPlugins")
        if layer.tier == "managed" and isinstance(states, dict)
        for plugin_id, state in states.items()
    }

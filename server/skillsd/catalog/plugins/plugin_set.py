"""Decides which plugins load, and keeps the reason for each one that does not."""

import os
import re
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from skillsd.catalog.plugins.origins import PluginCandidate, get_claude_plugins_directory
from skillsd.catalog.plugins.reader import JsonReader, PluginLoadError
from skillsd.catalog.skill import Location, Plugin, PluginOrigin
from skillsd.errors import Problem
from skillsd.settings.layers import Settings
lazy from skillsd.catalog.plugins.components import PluginComponents, load_components
lazy from skillsd.catalog.plugins.dependencies import find_dependency_failures
lazy from skillsd.catalog.plugins.manifest import load_manifest
lazy from skillsd.catalog.plugins.options import load_option_values
lazy from skillsd.catalog.plugins.policy import find_policy_violation, is_managed_plugin

#: The manifest fields that can declare options.
_OPTION_FIELDS = ("userConfig", "channels", "mcpServers")


class InactivePlugin(NamedTuple):
    """An installed plugin that is not loaded, with the reason."""

    id: str
    root: str
    reason: str
    origin: PluginOrigin


def load_plugin(
    reader: JsonReader, settings: Settings, candidate: PluginCandidate, *, trusted: bool = True
) -> PluginComponents:
    """Return the components of `candidate`, enabled or not. Raises `PluginLoadError`."""
    root = candidate.root
    if candidate.defect:
        raise PluginLoadError(candidate.defect)
    if not reader.has_path(root):
        message = (
            f"The directory of plugin `{_get_id(candidate)}` is missing. "
            "Reinstall the plugin, or correct its path."
        )
        raise PluginLoadError(Problem(root, message))
    manifest = load_manifest(reader, root, candidate.default_name, candidate.entry)
    plugin_id = candidate.id or f"{manifest.name}@{candidate.origin}"
    data_directory = os.path.join(
        get_claude_plugins_directory(), "data", re.sub(r"[^A-Za-z0-9_-]", "-", plugin_id)
    )
    plugin = Plugin(
        manifest.name,
        plugin_id,
        root,
        data_directory,
        format=manifest.format,
        trusted=trusted,
        origin=candidate.origin,
    )
    has_options = trusted and not manifest.fields.keys().isdisjoint(_OPTION_FIELDS)
    option_values = load_option_values(reader, settings, plugin) if has_options else {}
    return load_components(reader, plugin, manifest, option_values)


def _get_id(candidate: PluginCandidate) -> str:
    return candidate.id or f"{candidate.default_name}@{candidate.origin}"


class PluginSet:
    """The enabled plugins among `candidates`, which are in descending precedence.

    `find_untrusted_root` returns the untrusted checkout that supplies a candidate, or "".
    """

    def __init__(
        self,
        reader: JsonReader,
        settings: Settings,
        candidates: Iterable[PluginCandidate],
        find_untrusted_root: Callable[[PluginCandidate], str],
    ) -> None:
        #: The components of each enabled plugin, in descending precedence.
        self.components: list[PluginComponents] = []
        self.inactive_plugins: list[InactivePlugin] = []
        self.problems = reader.problems
        self._settings = settings
        self._tag_versions: dict[str, str] = {}
        available_plugins = []
        for candidate in candidates:
            try:
                if reason := self._find_blocking_reason(candidate):
                    self._deactivate_candidate(candidate, reason)
                    continue
                untrusted_root = find_untrusted_root(candidate)
                components = load_plugin(reader, settings, candidate, trusted=not untrusted_root)
            except PluginLoadError as error:
                self.problems.append(error.problem)
                self._deactivate_candidate(candidate, str(error))
                continue
            locations = [
                location._replace(untrusted_root=untrusted_root)
                for location in components.locations
            ]
            self._tag_versions[candidate.root] = candidate.version
            available_plugins.append(components._replace(locations=locations))
        if available_plugins:
            self._resolve_name_conflicts(self._select_enabled(available_plugins))
            self._check_dependencies()

    @property
    def loaded_plugins(self) -> list[Plugin]:
        return [components.plugin for components in self.components]

    @property
    def locations(self) -> list[Location]:
        return [location for components in self.components for location in components.locations]

    @property
    def hook_sources(self) -> list[tuple[Plugin, str, object]]:
        """Each plugin's unparsed `hooks` values, with the file that contains each."""
        return [
            (components.plugin, path, value)
            for components in self.components
            for path, value in components.hook_sources
        ]

    def get_components(self, plugin: Plugin) -> PluginComponents | None:
        return next((entry for entry in self.components if entry.plugin == plugin), None)

    def _deactivate_candidate(self, candidate: PluginCandidate, reason: str) -> None:
        self.inactive_plugins.append(
            InactivePlugin(_get_id(candidate), candidate.root, reason, candidate.origin)
        )

    def _deactivate_plugin(self, plugin: Plugin, reason: str) -> None:
        self.inactive_plugins.append(InactivePlugin(plugin.id, plugin.root, reason, plugin.origin))

    def _find_blocking_reason(self, candidate: PluginCandidate) -> str | None:
        """Return the reason that `candidate` is not loaded, if it is known without its manifest."""
        reason = find_policy_violation(self._settings, candidate)
        if reason and candidate.origin == "inline":
            raise PluginLoadError(Problem(candidate.root, reason))
        is_enabled = self._settings.enabled_plugins.get(candidate.id)
        if not reason and candidate.origin == "claude-code" and not is_enabled:
            return _format_disabled_reason(candidate.id)
        return reason

    def _select_enabled(self, plugins: Sequence[PluginComponents]) -> list[PluginComponents]:
        """Return the `plugins` that settings, their defaults or a dependent plugin enable."""
        states = self._settings.enabled_plugins
        enabled_plugins = [
            entry
            for entry in plugins
            if states.get(
                entry.plugin.id, entry.manifest.get_display_field("defaultEnabled") is not False
            )
        ]
        unset_plugins = {
            entry.plugin.id.partition("@")[0]: entry
            for entry in plugins
            if entry.plugin.id not in states and entry not in enabled_plugins
        }
        for entry in enabled_plugins:  # grows during the loop
            for dependency in entry.manifest.list_dependencies():
                required = unset_plugins.get(dependency.name)
                # An untrusted project must not start a plugin that can run something.
                if required and (entry.plugin.trusted or not required.plugin.trusted):
                    enabled_plugins.append(unset_plugins.pop(dependency.name))
        enabled_identities = set(map(id, enabled_plugins))
        for entry in plugins:
            if id(entry) not in enabled_identities:
                self._deactivate_plugin(entry.plugin, _format_disabled_reason(entry.plugin.id))
        return [entry for entry in plugins if id(entry) in enabled_identities]

    def _resolve_name_conflicts(self, plugins: list[PluginComponents]) -> None:
        """Keep the first of `plugins` with each name, or all that Claude Code installed.

        A managed plugin is first, and an untrusted one last, so neither removes another's hooks.
        """
        plugins.sort(
            key=lambda entry: (
                not is_managed_plugin(self._settings, entry.plugin),
                not entry.plugin.trusted,
            )
        )
        plugins_by_name: dict[str, Plugin] = {}
        for entry in plugins:
            plugin = entry.plugin
            winner = plugins_by_name.setdefault(plugin.name, plugin)
            if winner is plugin or winner.origin == plugin.origin == "claude-code":
                self.components.append(entry)
            else:
                reason = (
                    f"Plugin `{winner.id}` in {winner.root} is also named `{plugin.name}`, and is "
                    "loaded instead."
                )
                self._deactivate_plugin(plugin, reason)

    def _check_dependencies(self) -> None:
        """Deactivate the plugins whose dependencies are not met."""
        plugins = {entry.plugin.id.partition("@")[0]: entry for entry in reversed(self.components)}
        dependencies = {name: entry.manifest.list_dependencies() for name, entry in plugins.items()}
        if not any(dependencies.values()):
            return
        # A copy that is being developed satisfies any range.
        versions = {
            name: None
            if entry.plugin.origin == "inline"
            else self._tag_versions[entry.plugin.root] or entry.manifest.version
            for name, entry in plugins.items()
        }
        for name, cause in find_dependency_failures(dependencies, versions).items():
            entry = plugins[name]
            reason = f"Plugin `{entry.plugin.id}` is not loaded: {cause}."
            self.components.remove(entry)
            self.problems.append(Problem(entry.manifest.path, reason))
            self._deactivate_plugin(entry.plugin, reason)


def _format_disabled_reason(plugin_id: str) -> str:
    return (
        f"Plugin `{plugin_id}` is not enabled. Run `skillsd plugin enable {plugin_id}`, or set it "
        "to true under `enabledPlugins` in a trusted project's settings."
    )

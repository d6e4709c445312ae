"""Installs, lists, configures and removes plugins."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from typing import Any

from skillsd.catalog.skill import PluginOrigin
from skillsd.catalog.snapshot import Snapshot
from skillsd.catalog.workspace import StrPath, Workspace
from skillsd.errors import ErrorCode, SkillsdError
from skillsd.spelling import format_suggestion
lazy from skillsd.api.boundary import convert_os_errors
lazy from skillsd.api.fetching import (
    FetchOptions,
    build_policy,
    build_reports,
    get_install_target,
    open_fetcher,
)
lazy from skillsd.api.install_reports import InstallReport, build_install_report
lazy from skillsd.catalog.agents import find_agents
lazy from skillsd.catalog.plugins.origins import SKILLS_DIRECTORY_SOURCE, PluginCandidate
lazy from skillsd.catalog.plugins.policy import find_policy_violation
lazy from skillsd.install import targets
lazy from skillsd.install.plugins import configuration, operations
lazy from skillsd.install.plugins.entry_sources import EntryFetcher
lazy from skillsd.install.plugins.resolution import PluginResolver
lazy from skillsd.install.result import InstallResult
lazy from skillsd.install.sources.fetcher import Fetcher

#: Receives the plugins that would be installed, and returns True to install them.
type PluginConfirmCallback = Callable[[list[InstallReport]], bool]

_UNTRUSTED_NOTICE = "The project is not trusted, so the plugin runs nothing. Run `skillsd trust`."


@dataclass(frozen=True, kw_only=True)
class PluginInfo:
    """An installed plugin. One that is not enabled has no version, description or components."""

    name: str
    #: `name@marketplace`, `name@skillsd`, `name@skills-dir` or `name@inline`.
    id: str
    origin: PluginOrigin
    path: str
    enabled: bool
    #: Why the plugin is not loaded, or why it runs nothing.
    reason: str | None = None
    version: str | None = None
    description: str | None = None
    #: The qualified names of the skills and commands.
    skills: tuple[str, ...] = ()
    agents: tuple[str, ...] = ()
    mcp_servers: tuple[str, ...] = ()
    #: The keys of `userConfig`.
    options: tuple[str, ...] = ()

    def to_json(self) -> dict[str, Any]:
        """Return one element of the array that `skillsd plugin list --json` prints."""
        return asdict(self)


def list_plugins(snapshot: Snapshot) -> list[PluginInfo]:
    """Return every plugin that applies to the project, enabled or not, sorted by name."""
    catalog = snapshot.catalog
    plugins = catalog.search_paths.plugins
    skill_names: dict[object, list[str]] = {}
    for skill in catalog.skills.values():
        skill_names.setdefault(skill.location.plugin, []).append(skill.name)
    agents = find_agents(catalog).values() if plugins.components else ()
    infos = [
        PluginInfo(
            name=plugin.name,
            id=plugin.id,
            origin=plugin.origin,
            path=plugin.root,
            enabled=True,
            reason=None if plugin.trusted else _UNTRUSTED_NOTICE,
            version=entry.manifest.version or None,
            description=str(entry.manifest.get_display_field("description") or "") or None,
            skills=tuple(sorted(skill_names.get(plugin, ()))),
            agents=tuple(sorted(agent.name for agent in agents if agent.plugin == plugin)),
            mcp_servers=tuple(server.name for server in entry.mcp_servers),
            options=tuple(entry.options),
        )
        for entry, plugin in zip(plugins.components, plugins.loaded_plugins, strict=True)
    ]
    infos += (
        PluginInfo(
            name=plugin_id.partition("@")[0],
            id=plugin_id,
            origin=origin,
            path=root,
            enabled=False,
            reason=reason,
        )
        for plugin_id, root, reason, origin in plugins.inactive_plugins
    )
    return sorted(infos, key=lambda info: info.name)


def create_resolver(
    workspace: Workspace,
    skills_target: targets.InstallTarget,
    fetcher: Fetcher,
    command_plugin_names: Sequence[str] = (),
) -> PluginResolver:
    """Return a resolver for the plugins that share a lock file with `skills_target`."""
    snapshot, target = workspace.get_snapshot(), skills_target.get_plugin_target()
    other_versions = {
        entry.plugin.id.partition("@")[0]: entry.manifest.version
        for entry in snapshot.catalog.search_paths.plugins.components
        if entry.plugin.origin != "inline"
        and os.path.dirname(entry.plugin.root) != target.directory
    }
    entry_fetcher = EntryFetcher(fetcher, snapshot.settings, command_plugin_names)
    return PluginResolver(target, entry_fetcher, other_versions)


def install_plugins(
    workspace: Workspace,
    source: StrPath,
    names: Sequence[str],
    options: FetchOptions,
    *,
    all_plugins: bool,
    confirm: PluginConfirmCallback | bool,
    run_source_command: bool,
) -> list[InstallReport]:
    """Scan and install the selected plugins of `source`, once `confirm` accepts them."""
    if all_plugins and names:
        message = "`all_plugins` selects every plugin. Omit it, or omit the names."
        raise SkillsdError(ErrorCode.INVALID_ARGUMENT, message)
    specifier = (
        source if isinstance(source, str) else os.path.join(os.curdir, os.path.expanduser(source))
    )
    with open_fetcher(workspace, options) as (target, fetcher):
        snapshot = workspace.get_snapshot()
        candidate = PluginCandidate("skills-dir", "", marketplace_source=SKILLS_DIRECTORY_SOURCE)
        if target.scope == "project" and (
            violation := find_policy_violation(snapshot.settings, candidate)
        ):
            raise SkillsdError(ErrorCode.PERMISSION_DENIED, f"{violation} Pass --global.")
        results = operations.install_plugins(
            create_resolver(workspace, target, fetcher, names if run_source_command else ()),
            operations.PluginSelection(specifier, names, all_plugins),
            build_policy(options),
            None if confirm is True else partial(_require_confirmation, confirm),
        )
    if not options.dry_run:
        infos = {info.path: info for info in list_plugins(workspace.get_snapshot())}
        results = [_add_load_notice(result, infos.get(result.path)) for result in results]
    return build_reports(results)


def _add_load_notice(result: InstallResult, info: PluginInfo | None) -> InstallResult:
    """Return `result` with a notice of what the plugin now provides, or why it does not load."""
    if info is None or result.error:
        return result
    counts = f"skills and commands: {len(info.skills)}, agents: {len(info.agents)}"
    lines = (counts if info.enabled else None, info.reason)
    return result._replace(notice="\n  ".join(filter(None, lines)))


def _require_confirmation(
    confirm: PluginConfirmCallback | bool, results: list[InstallResult]
) -> None:
    reports = [build_install_report(result, is_pending=True) for result in results]
    names = ", ".join(report.name for report in reports)
    # An async function returns a coroutine, which is truthy but is not a confirmation.
    if not callable(confirm) or confirm(reports) is not True:
        raise SkillsdError(
            ErrorCode.PERMISSION_DENIED,
            f"Not confirmed, so nothing was installed: {names}. "
            "To accept the plugins, pass --yes (in Python, `confirm=True`).",
            {"plugins": [report.to_json() for report in reports]},
        )


def remove_plugins(
    workspace: Workspace, names: Sequence[str], *, scope: str, force: bool
) -> list[InstallReport]:
    """Remove all of the installed plugins `names` from `scope`, or none of them."""
    with convert_os_errors():
        target = get_install_target(workspace, scope)
        unique_names = list(dict.fromkeys(name.removesuffix("@skillsd") for name in names))
        results = operations.remove_plugins(target.get_plugin_target(), unique_names, force=force)
    return build_reports(results)


def _find_plugin(snapshot: Snapshot, name: str) -> PluginInfo:
    """Return the plugin with the name or ID `name`, preferring an enabled one."""
    infos = sorted(list_plugins(snapshot), key=lambda info: not info.enabled)
    for info in infos:
        if name in (info.name, info.id, info.id.partition("@")[0]):
            return info
    hint = format_suggestion(name, [info.name for info in infos]) or " Run `skillsd plugin list`."
    raise SkillsdError(ErrorCode.UNKNOWN_PLUGIN, f"No plugin is named `{name[:100]}`.{hint}")


def configure_plugin(snapshot: Snapshot, name: str, values: Mapping[str, str | None]) -> None:
    """Store `values` for the options of the enabled plugin `name`. None deletes a value."""
    info = _find_plugin(snapshot, name)
    for components in snapshot.catalog.search_paths.plugins.components:
        if components.plugin.root == info.path:
            with convert_os_errors():
                return configuration.store_option_values(components, values)
    raise SkillsdError(ErrorCode.INVALID_PLUGIN, info.reason or "")


def set_plugin_enabled(workspace: Workspace, name: str, enabled: bool) -> str:
    """Set the plugin's entry under `enabledPlugins` in the user's settings. Return that file."""
    info = _find_plugin(workspace.get_snapshot(), name)
    with convert_os_errors():
        path = configuration.write_enabled_state(info.id, enabled)
    info = _find_plugin(workspace.get_snapshot(), info.id)
    if info.enabled != enabled:
        cause = info.reason if enabled else "Project or managed settings enable it."
        message = f"{path} was changed, but plugin `{info.id}` is unaffected. {cause}"
        raise SkillsdError(ErrorCode.OVERRIDDEN, message)
    return path

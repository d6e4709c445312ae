"""The install, update and remove operations for plugins."""

import os
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from skillsd.errors import ErrorCode, SkillsdError
from skillsd.install import removal, updater
from skillsd.install.lockfile import LockEntry, read_lock_file
from skillsd.install.outdated import OutdatedSkill
from skillsd.install.planning import apply_staged_skills, confirm_update
from skillsd.install.plugins.dependencies import add_dependencies, find_conflicts, list_dependencies
from skillsd.install.plugins.entry_sources import get_source_type
from skillsd.install.plugins.marketplace import Marketplace
from skillsd.install.plugins.resolution import PluginResolver, get_pin
from skillsd.install.plugins.staging import PluginRequest
from skillsd.install.policy import InstallPolicy
from skillsd.install.result import InstallResult, InstallStatus
from skillsd.install.staging import StagedSkill
from skillsd.install.targets import InstallTarget
from skillsd.install.transaction import InstallTransaction
from skillsd.install.upstream import StagingResults
from skillsd.spelling import format_suggestion
from skillsd.system.json_store import JsonObject
from skillsd.system.text import collapse_to_line

#: Called once with the results that would change something. Raises `SkillsdError` to refuse all.
type BatchConfirmation = Callable[[list[InstallResult]], None]


class PluginSelection(NamedTuple):
    specifier: str
    names: Sequence[str]
    selects_all: bool


def install_plugins(
    resolver: PluginResolver,
    request: PluginSelection,
    policy: InstallPolicy,
    confirm: BatchConfirmation | None,
) -> list[InstallResult]:
    """Install the plugins that `request` selects, with their dependencies."""
    with resolver.open_transaction() as transaction:
        source, names = resolver.resolve_specifier(request.specifier)
        marketplace = resolver.open_marketplace(source)
        recorded_source = resolver.format_source(source, request.specifier)
        entries = _select_entries(marketplace, [*names, *request.names], request.selects_all)
        staged = resolver.stage_requests(
            list(entries), lambda name: PluginRequest(marketplace, recorded_source, entries[name])
        )
        add_dependencies(resolver, staged)
        return _apply_plugins(transaction, resolver, staged, policy, "installed", confirm)


def _select_entries(
    marketplace: Marketplace, names: Sequence[str], selects_all: bool
) -> dict[str, JsonObject]:
    if names:
        entries = (marketplace.require_entry(name.partition("@")[0]) for name in names)
        return {entry["name"]: entry for entry in entries}
    if len(marketplace.entries) > 1 and not selects_all:
        descriptions = {
            name: collapse_to_line(str(entry.get("description") or ""), 100)
            for name, entry in marketplace.entries.items()
        }
        lines = "".join(f"\n  {name}: {text}".rstrip(": ") for name, text in descriptions.items())
        message = (
            f"{marketplace.source} has {len(marketplace.entries)} plugins. Name the ones to "
            f"install, or pass --all:{lines}"
        )
        details = {"names": list(descriptions), "descriptions": descriptions}
        raise SkillsdError(ErrorCode.SEVERAL_PLUGINS, message, details)
    return marketplace.entries


def _apply_plugins(
    transaction: InstallTransaction,
    resolver: PluginResolver,
    staged: StagingResults,
    policy: InstallPolicy,
    status: InstallStatus,
    confirm: BatchConfirmation | None = None,
) -> list[InstallResult]:
    """Apply the `staged` plugins, except those that are refused or need one that is refused."""

    def refuse_conflicts(results: list[InstallResult]) -> list[InstallResult]:
        errors = find_conflicts(
            resolver,
            {result.name: result.entry for result in results if result.entry and not result.error},
        )
        return [
            result._replace(status="refused", error=errors[result.name])
            if result.name in errors
            else result
            for result in results
        ]

    candidates = [
        transaction.create_result(name, "refused", plugin)
        if isinstance(plugin, SkillsdError)
        else plugin
        for name, plugin in staged.items()
    ]
    planning_policy = policy._replace(dry_run=True)
    results = apply_staged_skills(transaction, candidates, planning_policy, status)
    results = refuse_conflicts(results)
    if policy.dry_run:
        return results
    pending = [result for result in results if result.status not in ("refused", "unchanged")]
    if confirm and pending:
        confirm(pending)
    if policy.confirm:
        results = refuse_conflicts([confirm_update(result, policy.confirm) for result in results])
    # Plans again, because the user may have edited a file while the prompt was open.
    accepted = [
        result if result.error or not result.staged_skill else result.staged_skill
        for result in results
    ]
    policy = policy._replace(confirm=None)
    return apply_staged_skills(transaction, accepted, policy, status)


def _stage_latest(
    resolver: PluginResolver, names: Sequence[str]
) -> tuple[StagingResults, dict[str, bool]]:
    """Stage the newest allowed version of the locked plugins in `names`, or of all.

    Also returns the plugins that their marketplace has dropped, each with whether it asks for
    their removal. A plugin that only a command can fetch is skipped unless `names` has it.
    """
    delisted: dict[str, bool] = {}

    def build_request(name: str) -> PluginRequest:
        locked_entry = resolver.locked_entries[name]
        marketplace = resolver.open_marketplace(resolver.parse_recorded_source(locked_entry))
        entry_name = str(get_pin(locked_entry).entry.get("name"))
        if marketplace.find_entry(entry_name) is None:
            delisted[name] = marketplace.document.get("forceRemoveDeletedPlugins") is True
        return PluginRequest(
            marketplace, locked_entry.source, marketplace.require_entry(entry_name)
        )

    selected_names = list(dict.fromkeys(names)) or [
        name
        for name, entry in sorted(resolver.locked_entries.items())
        if get_source_type(get_pin(entry).entry) != "command"
    ]
    results = resolver.stage_requests(selected_names, build_request)
    results = {name: results[name] for name in selected_names if name not in delisted}
    add_dependencies(resolver, results)
    for name, staged in results.items():
        locked = resolver.locked_entries.get(name)
        # A new commit that leaves the plugin's files unchanged does not change the lock file.
        if isinstance(staged, StagedSkill) and locked and staged.entry.digest == locked.digest:
            results[name] = staged._replace(entry=locked)
    return results, delisted


def list_outdated_plugins(resolver: PluginResolver, names: Sequence[str]) -> list[OutdatedSkill]:
    """Return a row for each plugin in `names`, or of all, that `update` would change."""
    entries = resolver.locked_entries
    staged, delisted = _stage_latest(resolver, names)
    errors = find_conflicts(
        resolver,
        {name: plugin.entry for name, plugin in staged.items() if isinstance(plugin, StagedSkill)},
    )
    rows = [OutdatedSkill(name, "removed-upstream", entries[name].source) for name in delisted]
    for name, plugin in staged.items():
        if (entry := entries.get(name)) is None:  # a dependency that an update would add
            continue
        current = _format_revision(entry)
        if isinstance(plugin, SkillsdError):
            rows.append(OutdatedSkill(name, "failed", entry.source, current, error=plugin))
        elif plugin.entry != entry:
            update = _format_revision(plugin.entry)
            rows.append(
                OutdatedSkill(name, "pinned", entry.source, current, latest=update)
                if name in errors
                else OutdatedSkill(name, "outdated", entry.source, current, update)
            )
    return sorted(rows, key=lambda row: row.name)


def _format_revision(entry: LockEntry) -> str:
    """Return the version of `entry` with its commit or digest, since a version may not change."""
    revision = (entry.plugin and entry.plugin.revision) or entry.commit or entry.digest
    return "+".join(filter(None, (entry.version, revision.removeprefix("sha256:")[:12])))


def update_plugins(
    resolver: PluginResolver, names: Sequence[str], policy: InstallPolicy
) -> list[InstallResult]:
    """Update the plugins in `names`, or all, and merge their local edits."""
    with resolver.open_transaction() as transaction:
        staged, delisted = _stage_latest(resolver, names)
        merge = partial(updater.merge_local_edits, transaction, resolver.stage_locked)
        results = _apply_plugins(
            transaction, resolver, staged, policy._replace(merge=merge), "updated"
        )
        for name, is_forced in delisted.items():
            installed = transaction.inspect_installed_skill(name)
            is_removed = (
                is_forced
                and installed.state in ("clean", "absent")
                and not (installed.user_paths or _list_dependents(transaction.lock_entries, [name]))
            )
            status: InstallStatus = "removed" if is_removed else "removed-upstream"
            results.append(transaction.create_result(name, status))
            if is_removed and not policy.dry_run:
                transaction.apply_changes({name: None})
        return results


def remove_plugins(
    target: InstallTarget, names: Sequence[str], *, force: bool
) -> list[InstallResult]:
    """Remove the plugins in `names`, or none if one has local edits or another depends on it."""
    entries = read_lock_file(target.lock_path).plugins
    for name in names:
        if name not in entries and not os.path.lexists(os.path.join(target.directory, name)):
            hint = format_suggestion(name, entries) or (
                " For a personal plugin, pass --global. Claude Code removes its own plugins."
            )
            message = f"The lock file {target.lock_path} lists no plugin named {name[:100]}.{hint}"
            raise SkillsdError(ErrorCode.UNKNOWN_PLUGIN, message)
    if not force and (dependents := _list_dependents(entries, names)):
        message = (
            f"{', '.join(names)} is required by {', '.join(dependents)}. Remove that too, or pass "
            "--force."
        )
        raise SkillsdError(ErrorCode.UNMET_DEPENDENCY, message)
    return removal.remove_skills(target, names, force=force)


def _list_dependents(entries: Mapping[str, LockEntry], names: Sequence[str]) -> list[str]:
    """Return the plugins of `entries`, other than `names`, that depend on one of `names`."""
    return [
        name
        for name, entry in entries.items()
        if name not in names and any(item.name in names for item in list_dependencies(entry))
    ]

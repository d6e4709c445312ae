"""Adds the dependencies of staged plugins, and finds the plugins whose dependencies are unmet."""

from collections.abc import Container, Mapping

from skillsd.catalog.plugins.dependencies import find_dependency_failures, satisfies_range
from skillsd.catalog.plugins.manifest import PluginDependency
from skillsd.errors import ErrorCode, SkillsdError
from skillsd.format.values import to_list
from skillsd.install.lockfile import LockEntry
from skillsd.install.plugins.resolution import PluginResolver, get_pin
from skillsd.install.plugins.staging import PluginRequest
from skillsd.install.staging import StagedSkill
from skillsd.install.upstream import StagingResults

#: The plugins that depend on one plugin, each with its declaration.
type _Requirements = list[tuple[LockEntry, PluginDependency]]


def list_dependencies(entry: LockEntry) -> list[PluginDependency]:
    ranges = get_pin(entry).dependencies
    return [PluginDependency(*key.partition("@")[::2], ranges[key]) for key in ranges]


def add_dependencies(resolver: PluginResolver, results: StagingResults) -> None:
    """Add to `results` each dependency that is missing, or restage it within its ranges."""
    attempts: set[tuple[str, frozenset[str]]] = set()
    while True:
        entries = _merge_entries(resolver, results)
        requirements: dict[str, _Requirements] = {}
        for dependent_name, entry in entries.items():
            for dependency in list_dependencies(entry):
                # A plugin that this operation leaves alone only constrains the others.
                if dependent_name in results or dependency.name in results:
                    requirements.setdefault(dependency.name, []).append((entry, dependency))
        unmet_requirements = {}
        for name, items in requirements.items():
            ranges = frozenset(filter(None, (item.version_range for _, item in items)))
            if (name, ranges) not in attempts and not _is_met(resolver, entries, items):
                attempts.add((name, ranges))
                unmet_requirements[name] = items
        if not unmet_requirements:
            return
        results |= _stage_dependencies(resolver, entries, unmet_requirements)


def _stage_dependencies(
    resolver: PluginResolver,
    entries: Mapping[str, LockEntry],
    requirements: Mapping[str, _Requirements],
) -> StagingResults:
    return resolver.stage_requests(
        list(requirements),
        lambda name: _build_dependency_request(resolver, entries.get(name), requirements[name]),
    )


def _merge_entries(resolver: PluginResolver, results: StagingResults) -> dict[str, LockEntry]:
    return dict(resolver.locked_entries) | {
        name: staged.entry for name, staged in results.items() if isinstance(staged, StagedSkill)
    }


def _is_met(
    resolver: PluginResolver, entries: Mapping[str, LockEntry], items: _Requirements
) -> bool:
    """Return whether the requirements `items` for one plugin need nothing staged.

    A dependency from the same marketplace is pinned even if it is enabled elsewhere.
    """
    dependent, dependency = items[0]
    if dependency.name in entries:
        version: str | None = entries[dependency.name].version or ""
    elif dependency.name in resolver.other_versions and not _is_sibling(dependent, dependency):
        version = resolver.other_versions[dependency.name]
    else:
        return False
    return version is None or all(satisfies_range(version, item.version_range) for _, item in items)


def _build_dependency_request(
    resolver: PluginResolver, current: LockEntry | None, items: _Requirements
) -> PluginRequest:
    dependent, dependency = items[0]
    origin = current or dependent
    marketplace = resolver.open_marketplace(resolver.parse_recorded_source(origin))
    recorded_source = origin.source
    if not current and dependency.marketplace not in ("", marketplace.name):
        name = dependency.marketplace
        allowed_names = to_list(marketplace.document.get("allowCrossMarketplaceDependenciesOn"))
        source = resolver.find_named_marketplace(name) if name in allowed_names else None
        if source is None:
            cause = (
                "whose source is not known"
                if name in allowed_names
                else "which `allowCrossMarketplaceDependenciesOn` does not list"
            )
            message = (
                f"The dependency `{dependency.name}` is in the marketplace `{name}`, {cause}. "
                "Install it first."
            )
            raise SkillsdError(ErrorCode.UNMET_DEPENDENCY, message)
        marketplace = resolver.open_marketplace(source)
        recorded_source = resolver.format_source(source)
    ranges = [item.version_range for _, item in items if item.version_range]
    entry = marketplace.require_entry(dependency.name)
    return PluginRequest(marketplace, recorded_source, entry, ranges)


def find_conflicts(
    resolver: PluginResolver, entries: Mapping[str, LockEntry]
) -> dict[str, SkillsdError]:
    """Return an error for each of the new `entries` that cannot be installed with the rest.

    Such a plugin has an unmet dependency, or is outside the range that a locked plugin needs.
    """
    errors: dict[str, SkillsdError] = {}
    while reasons := _find_first_conflicts(resolver, entries, errors):
        errors |= {
            name: SkillsdError(
                ErrorCode.UNMET_DEPENDENCY, f"Plugin `{name}` is not installed: {reason}."
            )
            for name, reason in reasons.items()
        }
    return errors


def _find_first_conflicts(
    resolver: PluginResolver, entries: Mapping[str, LockEntry], refused_names: Container[str]
) -> dict[str, str]:
    new_entries = {name: entries[name] for name in entries if name not in refused_names}
    all_entries = dict(resolver.locked_entries) | new_entries
    dependencies = {name: list_dependencies(entry) for name, entry in all_entries.items()}
    versions = dict(resolver.other_versions)
    versions |= {name: entry.version or "" for name, entry in all_entries.items()}
    reasons = {
        item.name: f"the installed plugin `{name}` requires version {item.version_range}, but "
        f"the version is {versions[item.name] or 'not set'}"
        for name, items in dependencies.items()
        for item in items
        if name not in new_entries
        and item.name in new_entries
        and not satisfies_range(versions[item.name] or "", item.version_range)
    }
    failures = reasons or find_dependency_failures(dependencies, versions)
    return {name: failures[name] for name in failures.keys() & new_entries.keys()}


def _is_sibling(dependent: LockEntry, dependency: PluginDependency) -> bool:
    """Return whether `dependency` is in the marketplace that `dependent` comes from."""
    marketplace = get_pin(dependent).marketplace
    return bool(marketplace) and dependency.marketplace in ("", marketplace)

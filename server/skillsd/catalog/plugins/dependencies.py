"""Finds the plugins whose dependencies are missing, outside their version range, or cyclic."""

from collections.abc import Mapping, Sequence
from functools import cmp_to_key, partial
from graphlib import CycleError, TopologicalSorter

lazy import nodesemver

from skillsd.catalog.plugins.manifest import PluginDependency

#: Bounds the time of the range parser's regular expressions.
_MAX_RANGE_LENGTH = 256


def satisfies_range(version: str, version_range: str) -> bool:
    """Return whether `version` is in `version_range`, in npm's syntax. Invalid text is not."""
    if len(version) + len(version_range) > _MAX_RANGE_LENGTH:
        return False
    try:
        return not version_range or bool(nodesemver.satisfies(version, version_range))
    except ValueError:
        return False


def select_highest_version(versions: Sequence[str], version_ranges: Sequence[str]) -> str | None:
    """Return the highest of `versions` that is in all of the non-empty `version_ranges`."""
    candidates = [
        version
        for version in versions
        if all(satisfies_range(version, version_range) for version_range in version_ranges)
    ]
    return max(candidates, key=cmp_to_key(partial(nodesemver.compare, loose=False)), default=None)


def find_dependency_failures(
    dependencies: Mapping[str, Sequence[PluginDependency]], versions: Mapping[str, str | None]
) -> dict[str, str]:
    """Return the reason for each plugin that cannot load, by name.

    `versions` has every available plugin, with None if it satisfies any range. `dependencies` has
    the plugins to check. A plugin also fails if one of its dependencies does.
    """
    failures: dict[str, str] = {}
    graph = {name: [item.name for item in items] for name, items in dependencies.items()}
    while True:
        try:
            order = list(TopologicalSorter(graph).static_order())
            break
        except CycleError as error:
            cycle = error.args[1][::-1]
            for name in cycle[1:]:
                del graph[name]
                failures[name] = f"it is in the dependency cycle {' -> '.join(cycle)}"
    for name in filter(graph.__contains__, order):
        for dependency in dependencies[name]:
            version = versions.get(dependency.name)
            if dependency.name in failures:
                reason = "whose own dependencies are not met"
            elif dependency.name not in versions:
                reason = "which is not installed and enabled"
            elif version is not None and not satisfies_range(version, dependency.version_range):
                reason = (
                    f"version {dependency.version_range[:100]}, but the version is "
                    f"{version[:100] or 'not set'}"
                )
            else:
                continue
            failures.setdefault(name, f"it requires plugin `{dependency.name}`, {reason}")
    return failures

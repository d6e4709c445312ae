"""Discovery of agent definition files, which a forked skill names in `agent`."""

import os
from collections.abc import Iterator
from typing import NamedTuple

from skillsd.catalog.catalog import Catalog
from skillsd.catalog.skill import Plugin, Scope, read_document
from skillsd.errors import ErrorCode, SkillsdError
from skillsd.format.document import Document
from skillsd.format.names import CLAUDE_DIRECTORY_NAME
from skillsd.system import directories
from skillsd.system.paths import is_inside
from skillsd.system.walk import DirectoryWalk

_ENTRY_LIMIT = 100_000
_DOCUMENTATION_FILE_NAMES = ("readme.md", "claude.md", "agents.md")


class AgentFile(NamedTuple):
    name: str
    path: str
    scope: Scope
    #: Whether the agent's hooks may run.
    trusted: bool
    #: The body is the system prompt. `metadata.error` is set if the file failed to load.
    document: Document
    plugin: Plugin | None = None


class _AgentLocation(NamedTuple):
    path: str
    scope: Scope
    #: The untrusted checkout that supplies the location, or empty.
    untrusted_root: str = ""
    plugin: Plugin | None = None


def _iter_agent_locations(catalog: Catalog) -> Iterator[_AgentLocation]:
    """Yield each agent location, in descending precedence.

    Unlike skills, a project agent takes precedence over a personal agent.
    """
    search_paths = catalog.search_paths
    settings, project = search_paths.settings, search_paths.settings.project
    name = os.path.join(CLAUDE_DIRECTORY_NAME, "agents")
    yield _AgentLocation(os.path.join(directories.get_managed_directory(), name), "enterprise")
    if not settings.is_restricted_to_plugins("agents"):
        personal_path = os.path.join(directories.get_claude_config_directory(), "agents")
        ancestors = directories.iter_ancestors(project.start, project.root)
        for path, checkout in (
            *((os.path.join(directory, name), project.root) for directory in ancestors),
            *search_paths.list_borrowed_directories(name),
        ):
            if path != personal_path:
                trusted = search_paths.is_checkout_trusted(checkout)
                yield _AgentLocation(path, "project", "" if trusted else checkout)
        yield _AgentLocation(personal_path, "personal")
    for plugin in search_paths.plugins.loaded_plugins:
        untrusted_root = "" if plugin.trusted else plugin.root
        for path in plugin.agent_paths:
            yield _AgentLocation(path, "plugin", untrusted_root, plugin)


def is_agent_file(path: str) -> bool:
    """Return whether `path`, in an agents directory, defines an agent.

    README.md, CLAUDE.md and AGENTS.md are documentation unless their frontmatter has a `name`.
    """
    name = os.path.basename(path).lower()
    if name in _DOCUMENTATION_FILE_NAMES:
        return bool(read_document(path).metadata.name)
    return name.endswith(".md")


def list_agent_files(location: str) -> list[str]:
    """Return the agent files in the directory `location`, or `location` itself if it is one.

    Raise `limit-exceeded` rather than omit a file, because an agent of lower precedence and
    with other restrictions could then replace it.
    """
    if os.path.isfile(location):
        paths = [location]
    else:
        walk = DirectoryWalk(location, _ENTRY_LIMIT)
        paths = [entry.path for entry in walk.iter_files()]
        if walk.truncated:
            message = (
                f"{location} exceeds the limit of {_ENTRY_LIMIT:,} entries. "
                "Move files that are not agent definitions out of it."
            )
            raise SkillsdError(ErrorCode.LIMIT_EXCEEDED, message)
    return list(filter(is_agent_file, paths))


def find_agents(catalog: Catalog) -> dict[str, AgentFile]:
    """Read the agent files of `catalog` from disk, without caching, and return them by name.

    A plugin's agent is named `plugin:name`, or `plugin:subdirectory:name`.
    """
    agents: dict[str, AgentFile] = {}
    for location, scope, untrusted_root, plugin in _iter_agent_locations(catalog):
        for path in list_agent_files(location):
            if not untrusted_root or is_inside(os.path.realpath(path), untrusted_root):
                document = read_document(path)
                name = document.metadata.name or os.path.basename(path)[:-3]
                if plugin:
                    group_names = os.path.relpath(path, location).split(os.sep)[:-1]
                    name = ":".join((plugin.name, *group_names, name))
                agent = AgentFile(name, path, scope, not untrusted_root, document, plugin)
                agents.setdefault(name, agent)
    return agents

"""Resolution of a skill's references in its source's tree, and the reasons that one may fail."""

import posixpath
import re
from collections.abc import Iterator
from functools import cache, cached_property, partial

from skillsd.format.names import is_skill_file_name
from skillsd.install.sources.discovery import find_skill_file
from skillsd.install.sources.file_tree import FileTree, TreeEntry, find_tree_entry, join_path
from skillsd.install.sources.references import Reference, is_markdown

PLUGIN_REASON = "works only in its plugin"
OUTSIDE_REASON = "outside the source"
NOT_DOWNLOADED_REASON = "not part of the download"
ABSENT_REASON = "not in the source"
_PLUGIN_MANIFEST_NAMES = (".claude-plugin", ".codex-plugin", "plugin.json")
#: The entries of a plugin's root that no skill needs at run time, and the skills themselves.
_INERT_ENTRY_PATTERN = r"(?i)\..*|skills|plugin\.json|(?:readme|changelog|license)\b.*"


class LinkResolver:
    """A resolver for the references of the skill in `directory` of `tree`."""

    def __init__(self, tree: FileTree, directory: str) -> None:
        self._tree, self._directory = tree, directory
        self.find_skill_file = cache(partial(find_skill_file, tree))

    @cached_property
    def plugin_root(self) -> str:
        """The nearest directory with a plugin manifest, or with the skill in `skills`."""
        directory, child_name = self._directory, ""
        while directory and child_name != "skills":
            if any(map(self._tree.list_entries(directory).__contains__, _PLUGIN_MANIFEST_NAMES)):
                break
            directory, _, child_name = directory.rpartition("/")
        return directory

    def has_plugin_files(self) -> bool:
        """Return whether the plugin has anything but skills that a skill could use."""
        names = self._tree.list_entries(self.plugin_root)
        return not all(re.fullmatch(_INERT_ENTRY_PATTERN, name) for name in names)

    def list_named_agents(self, text: str) -> list[str]:
        """Return the file of each agent of the plugin that `text` names as `plugin:agent`."""
        directory = join_path(self.plugin_root, "agents")
        entry = self._tree.list_entries(self.plugin_root).get("agents")
        if entry is None or entry.kind != "folder" or self.plugin_root == self._directory:
            return []
        names = {f"{name}.md" for name in re.findall(r":(?<=\w:)([\w-]+)", text)}
        return [
            join_path(directory, name)
            for name in sorted(names & {*self._tree.list_entries(directory)})
        ]

    def find_sibling(self, path: str, entry: TreeEntry) -> str | None:
        """Return the skill that contains `entry` at `path`, as `find_skills` would delimit it."""
        sibling, directory = None, path if entry.kind == "folder" else posixpath.dirname(path)
        while directory and not (sibling and posixpath.basename(directory) == "skills"):
            if self.find_skill_file(directory):
                sibling = directory
            directory = posixpath.dirname(directory)
        return sibling

    def resolve_reference(
        self, reference: Reference, path: str, real_path: str, *, is_shared: bool
    ) -> tuple[str, TreeEntry] | None:
        """Return the real path and entry to which `reference` in the file `path` leads."""
        for directory in self._iter_base_directories(reference, path, real_path, is_shared):
            if target := find_tree_entry(self._tree, join_path(directory, reference.path)):
                return target
        return None

    def explain_unresolved_reference(self, reference: Reference) -> str | None:
        """Return why `reference` in SKILL.md has no target, or None if it may be an example."""
        path = reference.path
        is_file_path = (
            posixpath.splitext(path)[1] if reference.kind != "text" else is_markdown(path)
        )
        if reference.kind == "PLUGIN_ROOT" and not self._directory:
            return OUTSIDE_REASON
        if not is_file_path or (reference.is_in_code and reference.kind != "SKILL_DIR"):
            return None
        if reference.kind == "PLUGIN_ROOT":  # installing the plugin would not supply it either
            return ABSENT_REASON
        if posixpath.normpath(join_path(self._directory, path)).startswith("../"):
            return OUTSIDE_REASON
        is_resource = reference.kind != "text" and reference.is_resource
        return ABSENT_REASON if is_resource or path.startswith("../") else None

    def _iter_base_directories(
        self, reference: Reference, path: str, real_path: str, is_shared: bool
    ) -> Iterator[str]:
        if reference.kind == "PLUGIN_ROOT":
            yield self.plugin_root
        elif reference.kind == "SKILL_DIR":
            yield self._directory
        else:
            if not is_shared:
                yield posixpath.dirname(join_path(self._directory, path))
            yield posixpath.dirname(real_path)
            if reference.kind == "text" and not is_shared:
                yield self._directory
            if is_skill_file_name(path) and reference.is_resource:
                yield self.plugin_root

"""Lists the files that may refer to a skill, and reports what could not be searched."""

import os
import re
from collections.abc import Iterator

from skillsd.catalog.skill import Skill
from skillsd.errors import Problem
from skillsd.lint.workspace_context import WorkspaceContext
from skillsd.settings.config import get_user_config_path
from skillsd.system.directories import get_claude_config_directory
from skillsd.system.globs import GitIgnore
from skillsd.system.paths import is_inside, make_relative_posix_path
from skillsd.system.walk import DirectoryWalk, Entry, has_excluded_name

ENTRY_LIMIT = 1_000_000
_REFERENCE_FILE_PATTERN = re.compile(
    r"(?:^|/)(?:(?:CLAUDE(?:\.local)?|AGENTS|(?i:SKILL))\.md|skillsd\.toml"
    r"|\.claude/settings(?:\.local)?\.json|(?:\.claude|skills|commands|agents)/.*\.md)$"
)
_CLIENT_DIRECTORY_PATTERN = re.compile(r"[/\\]\.(?:claude|agents)(?:$|[/\\](?!worktrees\b))")


class ReferenceFiles:
    """The files to search: the project's and, for a skill outside the project, the user's."""

    def __init__(self, skill: Skill, context: WorkspaceContext, origin_path: str = "") -> None:
        """Also include `origin_path`, the file in which the search was started."""
        self._skill, self._root = skill, context.project.root
        self._gitignore = GitIgnore(self._root)
        self.problems: list[Problem] = []
        #: Maps each real path to the first path that resolved to it.
        self.paths_by_real_path: dict[str, str] = {}
        for path in (*self._iter_paths(context), *filter(None, [origin_path])):
            real_path = os.path.realpath(path)
            # A symbolic link in an untrusted project must not redirect an edit out of it.
            is_outside_project = is_inside(path, self._root) and not is_inside(
                real_path, self._root
            )
            if context.project.trusted or not is_outside_project:
                self.paths_by_real_path.setdefault(real_path, path)

    def _iter_paths(self, context: WorkspaceContext) -> Iterator[str]:
        skill, root, scans = self._skill, self._root, context.catalog.scans
        yield skill.path
        if not skill.is_command:
            yield from self._iter_markdown_files(skill.directory)
        yield from self._iter_reference_files(root, root)
        if not context.is_installed:
            for directory in {scan.location.path for scan in scans}:
                if not is_inside(directory, root):
                    yield from self._iter_reference_files(directory, os.path.dirname(directory))
        if not is_inside(skill.path, root):
            claude_directory = get_claude_config_directory()
            yield from (
                os.path.join(claude_directory, name) for name in ("CLAUDE.md", "settings.json")
            )
            yield get_user_config_path()
            personal_directories = (
                scan.location.path for scan in scans if scan.location.scope == "personal"
            )
            for directory in {
                os.path.join(claude_directory, "agents"),
                skill.location.path,
                *personal_directories,
            }:
                yield from self._iter_markdown_files(directory)
        # The walk does not follow symbolic links to directories, and the catalog does.
        for other_skill in (other_skill for scan in scans for other_skill in scan.skills):
            if is_inside(other_skill.path, root) and other_skill.scope in ("project", "nested"):
                yield other_skill.path
                if other_skill.real_path != other_skill.path and not other_skill.is_command:
                    yield from self._iter_markdown_files(other_skill.directory)

    def _iter_reference_files(self, directory: str, base_directory: str) -> Iterator[str]:
        paths = self._walk_directory(directory)
        return (
            path
            for path in paths
            if _REFERENCE_FILE_PATTERN.search(make_relative_posix_path(path, base_directory))
        )

    def _iter_markdown_files(self, directory: str) -> Iterator[str]:
        return (path for path in self._walk_directory(directory) if path.endswith(".md"))

    def _walk_directory(self, root: str) -> Iterator[str]:
        def report_error(error: OSError) -> None:
            if not isinstance(error, FileNotFoundError | NotADirectoryError):
                message = (
                    f"Cannot list the directory {error.filename}: {error.strerror}. "
                    "Grant read permission, or add the directory to .gitignore."
                )
                self.problems.append(Problem(error.filename, message))

        walk = DirectoryWalk(
            root, ENTRY_LIMIT, prune=self._is_excluded, depth_first=True, on_error=report_error
        )
        yield from (entry.path for entry in walk.iter_files())
        if walk.truncated:
            message = (
                f"The directory {root} exceeds the limit of {ENTRY_LIMIT:,} entries. "
                "Add generated directories to .gitignore."
            )
            self.problems.append(Problem(root, message))

    def _is_excluded(self, entry: Entry) -> bool:
        """Return whether `entry` is a cache, is git-ignored, or is another checkout."""
        if has_excluded_name(entry):
            return True
        directory = entry.path
        if not is_inside(directory, self._root):
            return False
        # `.claude` and its skills are often ignored or cloned, and still load with the project.
        if _CLIENT_DIRECTORY_PATTERN.search(directory, len(self._root)):
            return False
        is_checkout = os.path.lexists(os.path.join(directory, ".git"))
        return is_checkout or self._gitignore.is_entry_ignored(directory)

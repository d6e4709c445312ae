"""Evaluation of git's ignore rules for the files in a skill's directory."""

import os
from collections.abc import Callable
from copy import copy
from functools import cache

from skillsd.format.names import SKILL_FILE_NAME
from skillsd.install.sources.git_process import list_tracked_files
from skillsd.system import directories
from skillsd.system.globs import GitIgnore, compile_matcher
from skillsd.system.paths import is_inside, make_relative_posix_path


class _RepositoryIgnore(GitIgnore):
    _skill_directory: str | None = None

    def exempt_skill(self, directory: str) -> GitIgnore:
        """Return a copy without the patterns above `directory` that match its SKILL.md."""
        rules = copy(self)
        rules._skill_directory, rules._matchers = directory, {}
        return rules

    def _read_patterns(self, file: str) -> tuple[str, ...]:
        lines, directory = super()._read_patterns(file), self._skill_directory
        if not directory or is_inside(file, directory):
            return lines
        base = self._root if file in self._shared_ignore_files else os.path.dirname(file)
        skill_file = make_relative_posix_path(os.path.join(directory, SKILL_FILE_NAME), base)
        return tuple(
            line
            for line in lines
            if compile_matcher((line,), ignore_case=self._ignore_case)(skill_file) is None
        )


class IgnoreRules:
    """A cache of each repository's ignore rules, shared by any number of skills."""

    def __init__(self) -> None:
        self._get_rules = cache(_RepositoryIgnore)

    def build_predicate(
        self, directory: str, *, first_release: bool = False
    ) -> Callable[[str], bool]:
        """Return a predicate for whether a path relative to `directory` is ignored and untracked.

        A pattern that matches the skill directory itself, such as `.claude/`, is skipped. If one
        exists, `first_release` discards every other pattern above `directory` too. That release
        also matched patterns case-sensitively.
        """

        @cache
        def load_rules() -> tuple[str, GitIgnore]:
            real_path = os.path.realpath(directory)
            root = directories.find_git_root(real_path) or os.path.abspath(os.sep)
            rules = self._get_rules(root, exact_case=first_release)
            if not rules.is_path_ignored(os.path.join(real_path, SKILL_FILE_NAME)):
                return real_path, rules
            if first_release:
                return real_path, self._get_rules(real_path, exact_case=True)
            return real_path, rules.exempt_skill(real_path)

        @cache
        def list_tracked_paths(root: str) -> set[str]:
            files = (
                os.path.normpath(os.path.join(root, file)) for file in list_tracked_files(root)
            )
            return {path for file in files for path in directories.iter_ancestors(file, root)}

        def is_ignored(relative_path: str) -> bool:
            root, rules = load_rules()
            path = os.path.normpath(os.path.join(root, relative_path))
            return rules.is_path_ignored(path) and path not in list_tracked_paths(root)

        return is_ignored

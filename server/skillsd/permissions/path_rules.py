"""Matches `Read(...)` and `Edit(...)` rules, and defines the paths that no rule makes writable."""

import os
import re
from collections.abc import Iterator
from itertools import pairwise
lazy from fnmatch import fnmatchcase

from skillsd.format.names import CLIENT_DIRECTORY_NAMES, SKILL_FILE_NAME
from skillsd.settings.client_directories import (
    OTHER_CLIENT_DIRECTORY_NAMES,
    list_personal_skill_directories,
)
from skillsd.settings.permission_rules import PermissionRule
from skillsd.settings.trust import Project
from skillsd.system import directories
from skillsd.system.paths import fold_path, is_inside, make_relative_posix_path
from skillsd.system.windows_paths import IS_WINDOWS, split_drive_pattern
lazy from skillsd.system.globs import compile_matcher, expand_braces

_PROTECTED_NAMES = {".git", *CLIENT_DIRECTORY_NAMES, ".claude-plugin", ".vscode", ".idea", ".husky"}
_PROTECTED_NAMES |= {".mcp.json", ".claude.json", ".gitconfig", ".gitmodules", ".ssh", ".envrc"}
_PROTECTED_NAMES |= {".bashrc", ".bash_profile", ".profile", ".zshrc", ".zprofile", ".zshenv"}
_PROTECTED_NAMES |= {"skillsd.toml", "skillsd.lock", SKILL_FILE_NAME.lower()}
_PROTECTED_PAIRS = {(name, "skills") for name in OTHER_CLIENT_DIRECTORY_NAMES}


def is_protected_path(path: str) -> bool:
    """Return whether `path` is part of settings, trust, skills, shell profiles, `.ssh` or `.git`.

    A write to such a path could grant any permission.
    """
    configuration_directories = (
        directories.get_claude_config_directory(),
        directories.get_managed_directory(),
        directories.get_config_directory(),
        directories.get_data_directory(),
        directories.get_cache_directory(),
        *list_personal_skill_directories(),
    )
    names = fold_path(path).split(os.sep)
    if not (_PROTECTED_NAMES.isdisjoint(names) and _PROTECTED_PAIRS.isdisjoint(pairwise(names))):
        return True
    return any(
        is_inside(path, variant)
        for directory in (*configuration_directories, directories.PACKAGE_DIRECTORY)
        for variant in (directory, os.path.realpath(directory))
    )


def matches_path(
    rule: PermissionRule, path: str, project: Project, *, is_restriction: bool
) -> bool:
    """Return whether the specifier of `rule` matches `path`.

    With `is_restriction`, an ambiguous specifier gets its broadest interpretation.
    """
    if rule.specifier is None:
        return True
    if rule.exceptions and _is_exempt_path(rule, path, project):
        return False
    if is_restriction and "{" in rule.specifier.replace("${", ""):
        alternatives = (
            rule._replace(specifier=pattern) for pattern in expand_braces(rule.specifier)
        )
        if any(
            _matches_specifier(alternative, path, project, is_restriction)
            for alternative in alternatives
        ):
            return True
    return _matches_specifier(rule, path, project, is_restriction)


def _is_exempt_path(rule: PermissionRule, path: str, project: Project) -> bool:
    """Return whether a `!pattern` exempts `path`. Nothing in a restricted directory is exempt."""
    directory_rule = rule._replace(specifier=(rule.specifier or "").removesuffix("/**"))
    if _matches_specifier(directory_rule, os.path.dirname(path), project, is_restriction=True):
        return False
    exceptions = (rule._replace(specifier=pattern) for pattern in rule.exceptions)
    return any(
        _matches_specifier(exception, path, project, is_restriction=False)
        for exception in exceptions
    )


def _matches_specifier(
    rule: PermissionRule, path: str, project: Project, is_restriction: bool
) -> bool:
    for base_directory, pattern in _iter_interpretations(
        rule, project, is_restriction, os.path.splitdrive(path)[0]
    ):
        while pattern.startswith("/../"):
            base_directory, pattern = os.path.dirname(base_directory), pattern[3:]
        for variant in {base_directory, os.path.realpath(base_directory)}:
            if is_inside(path, variant):
                relative_path = make_relative_posix_path(path, variant) + (
                    "/" if os.path.isdir(path) else ""
                )
                if pattern in ("", "/", "/**") or compile_matcher(
                    (pattern,), ignore_case=is_restriction
                )(relative_path):
                    return True
    return False


def _iter_interpretations(
    rule: PermissionRule, project: Project, is_restriction: bool, drive: str
) -> Iterator[tuple[str, str]]:
    """Yield `(base_directory, pattern)` for each interpretation of the specifier of `rule`."""
    pattern = rule.specifier or ""
    if is_restriction and IS_WINDOWS and "\\" in pattern:
        slashed_rule = rule._replace(specifier=pattern.replace("\\", "/"))
        yield from _iter_interpretations(slashed_rule, project, is_restriction, drive)
    for reference, value in rule.variables:
        if pattern.lstrip("/").startswith(reference):
            yield os.path.normpath(value), pattern.lstrip("/").removeprefix(reference)
            return
    if pattern.startswith("//"):
        yield from _iter_absolute_interpretations(pattern[1:], project, is_restriction, drive)
    elif not pattern.startswith("/") and (drive_pattern := split_drive_pattern(pattern)):
        yield drive_pattern
    elif pattern.startswith("~/"):
        yield directories.get_home_directory(), pattern[1:]
    elif pattern.startswith("/"):
        yield rule.anchor or project.start, pattern
        if is_restriction:
            yield project.start, pattern
            yield from _iter_absolute_interpretations(pattern, project, is_restriction, drive)
    elif pattern.startswith("../"):
        yield project.start, "/" + pattern
    elif not is_restriction:
        yield project.start, re.sub(r"^\./", "/", pattern)
    else:
        pattern = pattern.removeprefix("./")
        is_unanchored = "/" not in pattern.removeprefix("**/") and pattern.strip("*/") != ""
        yield drive + os.sep if is_unanchored else project.root, "**/" + pattern
        # A superproject's rule may name a path inside this submodule.
        if not is_unanchored and rule.anchor and is_inside(project.root, rule.anchor):
            yield rule.anchor, "**/" + pattern


def _iter_absolute_interpretations(
    pattern: str, project: Project, is_restriction: bool, drive: str
) -> Iterator[tuple[str, str]]:
    """Yield the interpretations of `pattern`, which starts at `/`, for a path on `drive`.

    On Windows its first component is a drive, as in `/c/Users` or `/*/Users`, or else a server.
    """
    if drive_pattern := split_drive_pattern(pattern):
        yield drive_pattern
    elif is_restriction or (pattern.startswith("/**") and drive.endswith(":")):
        yield drive + os.sep, pattern
    else:
        yield os.path.splitdrive(project.start)[0] + os.sep, pattern
    if is_restriction and drive:
        # The drive has one component, and a network share has two.
        drive_path = drive.rstrip(":").strip(os.sep).replace(os.sep, "/")
        components, count = pattern.lstrip("/").split("/"), drive_path.count("/") + 1
        if fnmatchcase(drive_path.lower(), "/".join(components[:count]).lower()):
            yield drive + os.sep, "/" + "/".join(components[count:])

"""Expands shell words to paths, and lists the working directories that a script may have."""

import os
import re
from contextlib import suppress
from fnmatch import fnmatchcase
from glob import iglob
from itertools import islice

lazy import bracex

from skillsd.permissions.shell.parser import SimpleCommand
from skillsd.permissions.shell.programs import strip_wrappers
from skillsd.permissions.shell.words import Word
from skillsd.system.windows_paths import IS_WINDOWS, resolve_shell_path

_GLOB_LIMIT = 10_000
_BRACE_LIMIT = 64
_DIRECTORY_LIMIT = 16


def expand_words(words: list[Word], working_directory: str) -> tuple[list[str], bool]:
    """Return `words` as the program will receive them, and whether every expansion is certain."""
    texts, is_certain = [], True
    for word in words:
        if word.is_dynamic:
            is_certain = False
            for candidate in _estimate_expansions(word.text, working_directory):
                texts += _expand_glob(candidate, working_directory) or [candidate]
        elif word.glob_pattern is None:
            texts.append(word.text)
        else:
            matches = _expand_glob(word.glob_pattern, working_directory)
            is_certain &= matches is not None and len(matches) < _GLOB_LIMIT
            texts += matches or [word.text]
    return texts, is_certain


def _estimate_expansions(text: str, working_directory: str) -> list[str]:
    """Return the most likely expansions of the dynamic word `text`, for deny rules to match."""
    if variable_match := re.match(r"(~|\$(HOME|PWD)|\$\{(HOME|PWD)\})(?=/|$)", text):
        text = (
            working_directory if "PWD" in variable_match[0] else os.path.expanduser("~")
        ) + text[variable_match.end() :]
    elif prefix_match := re.match(r"\$(?:\w+|\{\w+\}|\(.*\))/", text):
        # Such a prefix is usually the project's directory, as in `$CLAUDE_PROJECT_DIR/.env`.
        return [text, text[prefix_match.end() :]]
    if 0 < text.count("{") < 4 and len(text) < 1024:
        with suppress(bracex.ExpansionLimitException, ValueError, OverflowError):
            return bracex.expand(text, limit=_BRACE_LIMIT)
    return [text]


def _expand_glob(pattern: str, working_directory: str) -> list[str] | None:
    """Return the sorted paths that match `pattern`, or None if they cannot be determined."""
    segments = pattern.split("/")
    # Some shells match `..` with a wildcard, and `glob` never does.
    may_match_parent = any(
        segment[:1] == "." and segment != ".." and fnmatchcase("..", segment)
        for segment in segments
    )
    if (
        may_match_parent
        or "\0" in pattern
        or sum("*" in segment or "?" in segment for segment in segments) > 3
    ):
        return None
    if IS_WINDOWS and pattern.startswith("/"):
        pattern = resolve_shell_path(working_directory, pattern)
    return sorted(islice(iglob(pattern, root_dir=working_directory), _GLOB_LIMIT))


def list_working_directories(
    commands: list[SimpleCommand], start_directory: str
) -> tuple[list[str], bool]:
    """Return each possible working directory of `commands`, and whether the list is complete."""
    directories, is_certain = [start_directory], True
    for command in commands:
        words = strip_wrappers(command.words)
        if not words or words[0].text not in ("cd", "pushd", "popd"):
            continue
        operands = [word for word in words[1:] if word.text not in ("--", "-L", "-P")]
        for directory in directories[:_DIRECTORY_LIMIT]:
            targets, are_targets_known = expand_words(operands, directory)
            is_certain &= (
                are_targets_known and len(targets) == 1 and not targets[0].startswith(("-", "+"))
            )
            for target in targets[:1]:
                target_path = resolve_shell_path(directory, target)
                directories += [os.path.normpath(target_path), os.path.realpath(target_path)]
        directories = list(dict.fromkeys(directories))
    return directories[:_DIRECTORY_LIMIT], is_certain and len(directories) <= _DIRECTORY_LIMIT

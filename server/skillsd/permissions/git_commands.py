"""Classifies git commands by the file content that they print."""

import os
import re
from typing import NamedTuple

from skillsd.system.directories import find_git_root
from skillsd.system.windows_paths import resolve_shell_path

_GLOBAL_OPTIONS_WITH_VALUE = ("-C", "-c", "--git-dir", "--work-tree", "--namespace")
_PATCH_PRINTING_COMMANDS = ("diff", "show", "format-patch", "range-diff")
#: Commands whose default output has the object id of each file.
_OBJECT_LISTING_COMMANDS = ("ls-tree", "whatchanged", "diff-tree", "diff-index", "diff-files")
_PATCH_OPTION_PATTERN = re.compile(
    r"-[a-zA-Z]*[pucULW]|--(?:patch|unified|raw|cc|dd|word-diff|color-words|binary|remerge"
    r"|diff-merges|check|function)"
)
_SUMMARY_OPTION_PATTERN = re.compile(r"--(?:(?:num|short|dir)?stat|name-|quiet|no-patch)|-s$")
#: With these options, the lines of a patch have no fixed first character.
_FREE_FORM_OPTION_PATTERN = re.compile(r"--(?:word-diff|color-words|output-indicator)")
#: With these options, the output does not show which file each part comes from.
_UNFILTERABLE_OPTION_PATTERN = re.compile(
    r"--(?:(?:src|dst)-prefix(?!=[\w.-]+/$)|line-prefix|relative=|ext-diff)"
)


class GitCommand(NamedTuple):
    """A git subcommand with its arguments."""

    name: str
    arguments: list[str]
    #: The working directory, after `-C`.
    directory: str

    @property
    def may_print_patch(self) -> bool:
        """Whether the output may contain a patch or file object ids."""
        arguments = self.arguments
        if self.name == "status":
            return any(re.match(r"-[a-z]*v|--verb", argument) for argument in arguments)
        if self.name == "ls-files":
            return any(
                re.match(r"-[a-z]*[su]|--(?:stage|unmerged)", argument) for argument in arguments
            )
        if self.name not in (*_PATCH_PRINTING_COMMANDS, "log", "stash", "reflog"):
            return self.name in _OBJECT_LISTING_COMMANDS
        # A skill's arguments are unknown here, and may be options.
        if any(
            "${_skillsd_" in argument or _PATCH_OPTION_PATTERN.match(argument)
            for argument in arguments
        ):
            return True
        prints_summary = any(map(_SUMMARY_OPTION_PATTERN.match, arguments))
        return self.name in _PATCH_PRINTING_COMMANDS and not prints_summary

    @property
    def lists_files(self) -> bool:
        has_name_option = any(argument.startswith("--name-") for argument in self.arguments)
        return has_name_option or self.name in ("ls-files", "ls-tree")

    @property
    def prints_remote_urls(self) -> bool:
        if self.name == "config":
            return any(
                re.search(r"url|remote|^-l$|--list", argument) for argument in self.arguments
            )
        return self.name in ("remote", "ls-remote") and bool(self.arguments)

    @property
    def has_free_form_output(self) -> bool:
        return any(map(_FREE_FORM_OPTION_PATTERN.match, self.arguments))

    def find_unfilterable_option(self) -> str | None:
        """Return an option with which a restricted file could not be removed from the output."""
        for argument in self.arguments:
            lists_objects = self.name in ("ls-files", "ls-tree") and re.match(
                "--(format|obj)", argument
            )
            if lists_objects or (
                _UNFILTERABLE_OPTION_PATTERN.match(argument) and self.may_print_patch
            ):
                return argument
        return None


def split_git_command(words: list[str], working_directory: str) -> GitCommand:
    """Parse `words`, which start with `git`, into the subcommand after any global options."""
    index = 1
    while index < len(words) and words[index].startswith("-"):
        if words[index] == "-C" and index + 1 < len(words):
            working_directory = os.path.normpath(
                resolve_shell_path(working_directory, words[index + 1])
            )
        index += 2 if words[index] in _GLOBAL_OPTIONS_WITH_VALUE else 1
    return GitCommand(
        words[index] if index < len(words) else "", words[index + 1 :], working_directory
    )


def list_printed_git_paths(command: GitCommand) -> list[str]:
    """Return the absolute paths whose stored content `command` prints with no patch header."""
    operands = [
        argument.replace("\0", "") for argument in command.arguments if not argument.startswith("-")
    ]
    if command.name in ("blame", "annotate"):
        return [resolve_shell_path(command.directory, path) for path in operands]
    if command.name not in ("show", "cat-file", "rev-parse", "diff", "grep", "archive"):
        return []
    # `REVISION:path` is relative to the repository's root, unless it starts with `./` or `../`.
    matches = (re.fullmatch(r"(?::[0-3]|[^:]*):([^(!^].*)", argument) for argument in operands)
    paths = [match[1] for match in matches if match]
    root = (paths and find_git_root(command.directory)) or command.directory
    return [
        os.path.join(command.directory if path.startswith(("./", "../")) else root, path)
        for path in paths
    ]

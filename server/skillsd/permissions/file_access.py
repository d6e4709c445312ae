"""Determines which files a shell script reads, and whether it may print their content."""

import os
import re
from collections.abc import Callable, Iterator
from fnmatch import fnmatchcase
from functools import partial
from itertools import chain, pairwise, takewhile
from typing import NamedTuple

from skillsd.permissions.git_commands import list_printed_git_paths, split_git_command
from skillsd.permissions.read_only import ReadCommand, parse_read_command
from skillsd.permissions.shell import programs
from skillsd.permissions.shell.expansion import expand_words, list_working_directories
from skillsd.permissions.shell.parser import Script
from skillsd.permissions.shell.words import Word
from skillsd.system.directories import find_git_root
from skillsd.system.windows_paths import resolve_shell_path
lazy from skillsd.permissions.find_expression import is_excluded_by_find
lazy from skillsd.permissions.search_patterns import may_match_file, may_print_lines

#: Accepts the path of a file that a command reads, and returns whether its content may be printed.
type PrintPredicate = Callable[[str], bool]

_SEARCH_ALIASES = {"egrep": "grep", "fgrep": "grep"}
_SEARCH_PROGRAMS = ("grep", "rg", *_SEARCH_ALIASES)
_ARGUMENT_FORWARDING_WORDS = {"xargs", "parallel", "read", "-exec", "-execdir", "-ok", "-okdir"}
_READ_ONLY_PRINTERS = ("cat", "head", "tail", "cut", "sort", "uniq", "diff")
_OTHER_PRINTERS = frozenset(
    """sed awk gawk mawk nawk less more bat nl tac rev paste join comm column fold fmt expand pr
    strings od xxd hexdump base32 base64 iconv jq yq zcat zgrep ag ack dd""".split()
)
_GIT_FILE_PRINTERS = ("show", "cat-file", "blame", "annotate", "grep")
_TEXT_FILTERS = _OTHER_PRINTERS | {*_SEARCH_PROGRAMS, "tail", "cut", "sort", "uniq", "tr"}


class FileRead(NamedTuple):
    """A read of one file."""

    path: str
    may_print: PrintPredicate


class RecursiveRead(NamedTuple):
    """A read of the files under a directory."""

    directory: str
    #: Accepts a path relative to `directory`, and returns whether the command skips that file.
    skips_file: Callable[[str], bool]
    may_print: PrintPredicate
    skips_git_ignored: bool = False

    @property
    def lists_names_only(self) -> bool:
        """Whether file names go only to a program that is not known to print file content."""
        return self.may_print is _reject_path


class FileAccess(NamedTuple):
    """The files and directories that a script reads. All paths are absolute."""

    #: Operands of programs that are known to read them.
    files: list[FileRead]
    directories: list[RecursiveRead]
    #: Paths whose content git prints from its history. They need not exist.
    git_paths: list[str]
    #: Every word of the script, interpreted as a path.
    mentioned_paths: list[str]
    #: Files that the script may read through a variable, `xargs` or git's configuration.
    indirect_files: list[FileRead]


def find_file_access(script: Script, start_directory: str) -> FileAccess:
    """Return the paths that `script` reads when it starts in `start_directory`."""
    commands = script.all_commands
    words = [word for command in commands for word in command.words]
    redirections = script.input_redirections
    input_words = list(chain(redirections, *script.iter_substitutions(redirections)))
    access = FileAccess([], [], [], [], [])
    for working_directory in list_working_directories(commands, start_directory)[0]:
        resolve_path = partial(resolve_shell_path, working_directory)
        input_paths = expand_words(input_words, working_directory)[0]
        access.files.extend(FileRead(resolve_path(path), _accept_path) for path in input_paths)
        texts = expand_words(words, working_directory)[0]
        access.mentioned_paths.extend(resolve_path(text.rpartition("=")[2]) for text in texts)
        for word in (*words, *script.input_redirections):
            if (
                word.glob_pattern
                and not word.is_dynamic
                and not expand_words([word], working_directory)[1]
            ):
                directory = resolve_path(os.path.dirname(re.split(r"[*?]", word.text)[0]))
                access.directories.append(RecursiveRead(directory, _reject_path, _accept_path))
        prints_listed_file = _create_listed_file_predicate(script, working_directory)
        for command_words in script.list_possible_commands():
            _add_command_reads(access, command_words, working_directory, prints_listed_file)
        if prints_listed_file:
            # A file that is named anywhere may reach that program through a variable or a pipe.
            values = [
                text.partition("=")[2] for command in commands for text in command.assignments
            ]
            paths = (*texts, *values, *expand_words(script.loop_words, working_directory)[0])
            existing_paths = filter(os.path.isfile, map(resolve_path, paths))
            access.indirect_files.extend(
                FileRead(path, prints_listed_file) for path in existing_paths
            )
        if "git" in script.source:
            _add_unfiltered_git_output(access, script, working_directory)
    return access


def may_access_unknown_file(script: Script, working_directory: str) -> bool:
    """Return whether `script` may print or overwrite a file that is named only at run time."""
    for words in script.list_possible_commands():
        if not any(word.is_dynamic for word in words):
            continue
        program, read_command = _parse_reading_program(words, working_directory)
        if program == "tee" or _create_print_predicate(program, read_command) is not _reject_path:
            return True
        if program == "git":
            git_command = split_git_command([word.text for word in words], working_directory)
            if git_command.name in _GIT_FILE_PRINTERS:
                return True
    return False


def _accept_path(_path: str) -> bool:
    return True


def _reject_path(_path: str) -> bool:
    return False


def _parse_reading_program(
    words: list[Word], working_directory: str
) -> tuple[str, ReadCommand | None]:
    """Return the program name in `words`, and its `ReadCommand` if it is a read-only program."""
    program = programs.get_program_name(words[0])
    return program, parse_read_command(
        [words[0]._replace(text=_SEARCH_ALIASES.get(program, program)), *words[1:]],
        working_directory,
    )


def _create_print_predicate(program: str, read_command: ReadCommand | None) -> PrintPredicate:
    """Return a predicate for whether `program` may print the content of a file that it reads."""
    if program in _SEARCH_PROGRAMS and read_command:
        return partial(may_print_lines, program, read_command)
    return (
        _accept_path
        if program in _READ_ONLY_PRINTERS or program in _OTHER_PRINTERS
        else _reject_path
    )


def _create_listed_file_predicate(script: Script, working_directory: str) -> PrintPredicate | None:
    """Return the print predicate for files whose names `script` passes between programs.

    Return None if `script` cannot pass file names in that way.
    """
    has_indirect_arguments, predicates = False, list[PrintPredicate]()
    for command in script.all_commands:
        forwards_arguments = any(
            programs.get_program_name(word) in _ARGUMENT_FORWARDING_WORDS for word in command.words
        )
        has_indirect_arguments |= forwards_arguments or any(
            word.is_opaque for word in command.words
        )
        if forwards_arguments or any(
            word.is_dynamic or "{}" in word.text for word in command.words
        ):
            possible_commands = programs.iter_possible_commands(command.words)
            predicates += [
                _create_print_predicate(*_parse_reading_program(words, working_directory))
                for words in possible_commands
            ]
    if predicates := [predicate for predicate in predicates if predicate is not _reject_path]:
        return lambda path: any(predicate(path) for predicate in predicates)
    return _reject_path if has_indirect_arguments or script.opaque_construct else None


def _add_command_reads(
    access: FileAccess,
    words: list[Word],
    working_directory: str,
    prints_listed_file: PrintPredicate | None,
) -> None:
    """Add the files and directories that the command `words` reads to `access`."""
    resolve_path = partial(resolve_shell_path, working_directory)
    program, read_command = _parse_reading_program(words, working_directory)
    may_print = _create_print_predicate(program, read_command)
    if read_command is None:
        if program in _OTHER_PRINTERS or program == "curl":
            paths = _iter_operand_paths(program, words, working_directory)
            access.files.extend(FileRead(resolve_path(path), _accept_path) for path in paths)
        return
    if read_command.is_recursive and program == "git":
        may_print = _accept_path
    access.files.extend(FileRead(resolve_path(path), may_print) for path in read_command.paths)
    if read_command.is_recursive:
        if prints_listed_file and program in _SEARCH_PROGRAMS:
            may_print = partial(_prints_search_result, program, read_command, prints_listed_file)
        skips_file = partial(read_command.skips_file, program)
        skips_ignored = program == "rg" and not any(
            option.startswith(("-u", "--no-ignore", "--unrestricted", "-g", "--glob", "--iglob"))
            for option, _ in read_command.options
        )
        access.directories.extend(
            RecursiveRead(resolve_path(path), skips_file, may_print, skips_ignored)
            for path in read_command.paths
        )
    elif program == "find" and prints_listed_file:
        arguments = [word.text for word in words[1:]]
        operands = list(takewhile(lambda text: not text.startswith(("-", "(", "!")), arguments))
        for operand in expand_words(words[1 : len(operands) + 1], working_directory)[0] or ["."]:
            skips_file = partial(is_excluded_by_find, arguments[len(operands) :], operand)
            directory = (
                resolve_path(operand)
                if os.path.lexists(resolve_path(operand))
                else working_directory
            )
            access.directories.append(RecursiveRead(directory, skips_file, prints_listed_file))
    elif program == "git":
        _add_git_reads(access, words, working_directory, prints_listed_file)


def _prints_search_result(
    program: str, read_command: ReadCommand, prints_listed_file: PrintPredicate, path: str
) -> bool:
    """Return whether a search may print `path`, or pass its name to a program that prints it.

    The second case covers `grep -l`.
    """
    if may_print_lines(program, read_command, path):
        return True
    return may_match_file(program, read_command, path) and prints_listed_file(path)


def _add_unfiltered_git_output(access: FileAccess, script: Script, working_directory: str) -> None:
    """Add to `access` the git output that another program receives before it can be filtered."""
    commands = script.all_commands
    program_names = {
        programs.get_program_name(word) for command in commands for word in command.words[:1]
    }
    # These can drop the patch headers or the URL scheme that filtering relies on.
    has_text_filter = not program_names.isdisjoint(_TEXT_FILTERS)
    is_stored = has_text_filter and (bool(script.output_redirections) or "tee" in program_names)
    for command in commands:
        is_captured = any(command is other for other in script.captured_commands)
        is_nested = has_text_filter and any(command is other for other in script.inferred_commands)
        for words in programs.iter_possible_commands(command.words):
            if not words or programs.get_program_name(words[0]) != "git":
                continue
            git_command = split_git_command([word.text for word in words], working_directory)
            root = find_git_root(git_command.directory) or git_command.directory
            if git_command.prints_remote_urls and (has_text_filter or is_captured):
                access.indirect_files.append(
                    FileRead(os.path.join(root, ".git", "config"), _accept_path)
                )
            elif git_command.may_print_patch and (is_captured or is_nested or is_stored):
                access.directories.append(RecursiveRead(root, _reject_path, _accept_path, True))


def _iter_operand_paths(program: str, words: list[Word], working_directory: str) -> Iterator[str]:
    """Yield the arguments in `words` that `program` may open as files."""
    for previous_text, text in pairwise(["", *expand_words(words[1:], working_directory)[0]]):
        if program != "curl":
            yield text.removeprefix("if=")
        elif previous_text in ("-T", "--upload-file"):
            yield text
        elif upload_match := re.fullmatch(r"(?:[\w-]*=)?@(.+)", text):
            yield upload_match[1]


def _add_git_reads(
    access: FileAccess,
    words: list[Word],
    working_directory: str,
    prints_listed_file: PrintPredicate | None,
) -> None:
    """Add the files and directories whose content the git command `words` prints to `access`."""
    command = split_git_command([word.text for word in words], working_directory)
    access.git_paths.extend(list_printed_git_paths(command))
    arguments = [word for word in words[len(words) - len(command.arguments) :] if word.text != "--"]
    if command.name == "grep":
        read_command = parse_read_command([Word("grep"), Word("-r"), *arguments], command.directory)
        may_print, paths = (
            _create_print_predicate("grep", read_command),
            read_command.paths if read_command else [],
        )
    elif prints_listed_file and (
        command.name == "ls-files"
        or (command.lists_files and prints_listed_file is not _reject_path)
    ):
        may_print = prints_listed_file
        paths = [word.text for word in arguments if not word.text.startswith("-")]
    else:
        return
    resolved_paths = [resolve_shell_path(command.directory, path) for path in paths]
    access.files.extend(FileRead(path, may_print) for path in resolved_paths)
    # Any other operand is a revision or a pathspec pattern.
    patterns = [path for path in paths if "*" in path and not path.startswith(":")]
    skips_file = (
        partial(_matches_no_pattern, patterns) if patterns and patterns == paths else _reject_path
    )
    ignore_overrides = {"--no-index", "--no-exclude-standard", "--others", "-o", "--ignored"}
    skips_ignored = ignore_overrides.isdisjoint(command.arguments)
    directories = (
        resolved_paths if resolved_paths and all(map(os.path.lexists, resolved_paths)) else None
    )
    for directory in directories or [command.directory]:
        access.directories.append(RecursiveRead(directory, skips_file, may_print, skips_ignored))


def _matches_no_pattern(patterns: list[str], relative_path: str) -> bool:
    return not any(fnmatchcase(relative_path, pattern) for pattern in patterns)

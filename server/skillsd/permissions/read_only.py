"""Recognizes read-only commands, and extracts the paths that each of them reads."""

import re
from fnmatch import fnmatchcase
from typing import NamedTuple

from skillsd.permissions.shell.expansion import expand_words
from skillsd.permissions.shell.getopt import ParsedArguments, parse_arguments
from skillsd.permissions.shell.programs import FIND_SIDE_EFFECT_ACTIONS
from skillsd.permissions.shell.words import Word
from skillsd.system.directories import find_git_root
lazy from skillsd.system.globs import expand_braces


class _ProgramSpec(NamedTuple):
    """A program's unsafe options: they write, execute, follow links or read paths from a file."""

    unsafe_short_options: str = ""
    unsafe_long_options: tuple[str, ...] = ()
    takes_paths: bool = True


_PATHLESS_PROGRAM = _ProgramSpec(takes_paths=False)
_FILE_LIST_OPTION = "files0-from"
_PROGRAMS = {
    **dict.fromkeys(
        "echo pwd tr which type command basename dirname true false".split(), _PATHLESS_PROGRAM
    ),
    **dict.fromkeys("cat head tail cut stat uniq test [".split(), _ProgramSpec()),
    "printf": _ProgramSpec(takes_paths=False),
    "ls": _ProgramSpec("L", ("dereference",)),
    "wc": _ProgramSpec("", (_FILE_LIST_OPTION,)),
    "du": _ProgramSpec("LX", (_FILE_LIST_OPTION, "dereference", "exclude-from")),
    "sort": _ProgramSpec(
        "oT", ("output", "compress-program", "temporary-directory", _FILE_LIST_OPTION)
    ),
    "date": _ProgramSpec("sfr", ("set", "file", "reference"), takes_paths=False),
    "diff": _ProgramSpec("lX", ("paginate", "exclude-from")),
    "grep": _ProgramSpec("fRS", ("file", "dereference-recursive", "exclude-from")),
    "rg": _ProgramSpec(
        "fLz", ("file", "follow", "pre", "search-zip", "hostname-bin", "ignore-file")
    ),
    "find": _ProgramSpec(),
    "git": _ProgramSpec("OX", ("output", "ext-diff", "textconv", "help", "show-signature")),
}
_SEARCH_VALUE_OPTIONS = (
    "-A -B -C -d -e -f -m --after-context --before-context --context --max-count --regexp"
)
# Options that accept a value. The lists for search programs are complete, because they determine
# which argument is the pattern.
_VALUE_OPTIONS = {
    "grep": f"{_SEARCH_VALUE_OPTIONS} -D --include --exclude --exclude-dir"
    " --directories --devices --label --binary-files --group-separator --include-dir",
    "rg": f"{_SEARCH_VALUE_OPTIONS} -E -g -j -M -r -T -t --color --colors"
    " --context-separator --dfa-size-limit"
    " --encoding --engine --field-context-separator --field-match-separator --glob --iglob"
    " --hyperlink-format --max-columns --max-depth --maxdepth --max-filesize --path-separator"
    " --regex-size-limit --replace --sort --sortr --threads --type --type-not --type-add"
    " --type-clear --pre-glob --generate",
    "cut": "-b -c -d -f --delimiter --output-delimiter",
    "sort": "-k -t --field-separator",
    "uniq": "-f -s -w",
}
# Complete option names that are also prefixes of the options above.
_COMPLETE_OPTION_NAMES = ("exclude", "text", "ignore", "binary", "")
_PRINTF_ASSIGNMENT_PATTERN = re.compile(r"%[^%a-zA-Z]*+[hjlLtz]*+n")
_UNSAFE_FIND_OPTIONS = (*FIND_SIDE_EFFECT_ACTIONS, "-L", "-follow", "-files0-from")
_READ_ONLY_GIT_COMMANDS = ("status", "log", "diff", "show", "rev-parse", "ls-files", "describe")
_BRANCH_FILTER_PATTERN = re.compile(r"-l|--(list|(no-)?(contains|merged)|points-at)")
_BRANCH_OPTION_PATTERN = re.compile(
    r"-[arvi]+|--(all|remotes|verbose|show-current|(no-)?color|no-column|(sort|format|color)=.*)"
)


class ReadCommand(NamedTuple):
    """The paths and options of one invocation of a read-only program."""

    paths: list[str]
    #: Whether it reads the contents of the files under a directory in `paths`.
    is_recursive: bool
    #: False if an option, or a dynamic word, may cause a side effect.
    is_read_only: bool
    options: list[tuple[str, str]]
    #: The patterns of a search. Empty if they are not all known.
    patterns: tuple[str, ...] = ()

    def skips_file(self, program: str, relative_path: str) -> bool:
        """Return whether the search `program` most likely skips the file at `relative_path`."""
        *directory_names, name = relative_path.split("/")
        if program == "rg":
            globs = [value for option, value in self.options if option in ("-g", "--glob")]
            hidden_file_options = {"--hidden", "-.", "-u", "--unrestricted", "--iglob"}
            if "--iglob" not in dict(self.options) and _is_excluded_by_rg_globs(globs, name):
                return True
            has_inclusion = any(not glob.startswith("!") for glob in globs)
            return (
                "/." in f"/{relative_path}"
                and not has_inclusion
                and hidden_file_options.isdisjoint(dict(self.options))
            )
        for option, glob in self.options:
            if option == "--exclude-dir" and any(
                fnmatchcase(directory, glob) for directory in directory_names
            ):
                return True
        # In GNU grep the last matching filter wins, and the first sets the default.
        filters = [pair for pair in self.options if pair[0] in ("--include", "--exclude")]
        matching_options = [option for option, glob in filters if fnmatchcase(name, glob)]
        if matching_options:
            return matching_options[-1] == "--exclude"
        return bool(filters) and filters[0][0] == "--include"


def _is_excluded_by_rg_globs(globs: list[str], name: str) -> bool:
    """Return whether ripgrep's `globs` exclude every file called `name`."""
    is_excluded = any(not glob.startswith("!") for glob in globs)
    for glob in globs:
        name_pattern = glob.removeprefix("!").rpartition("/")[2]
        if not glob.startswith("!"):
            patterns = expand_braces(name_pattern) or ["*"]
            is_excluded &= not any(fnmatchcase(name, pattern) for pattern in patterns)
        elif "/" not in glob.removeprefix("!**/") and fnmatchcase(name, name_pattern):
            is_excluded = True
    return is_excluded


def parse_read_command(words: list[Word], working_directory: str) -> ReadCommand | None:
    """Parse `words` into a `ReadCommand`, or return None if the program is not in `_PROGRAMS`."""
    name = words[0].text
    if name not in _PROGRAMS or words[0].is_dynamic:
        return None
    program, value_options = _PROGRAMS[name], _VALUE_OPTIONS.get(name, "").split()
    arguments, is_certain = expand_words(words[1:], working_directory)
    is_read_only, patterns = is_certain, tuple[str, ...]()
    parsed = parse_arguments(arguments, value_options)
    option_names = [option for option, _ in parsed.options]
    # After an unknown option, an argument that was parsed as a value may be an option.
    options = [argument for argument in arguments if argument.startswith("-")]
    if value_options:
        options = [
            option
            for argument in options
            for option, _ in parse_arguments([argument], value_options).options
        ]
    is_read_only &= not any(_is_unsafe_option(name, program, option) for option in options)
    is_read_only &= not any(
        _is_abbreviated_option(option, value_options) for option in option_names
    )
    operands, is_recursive = parsed.operands, name == "diff"
    if name == "git":
        is_read_only &= _is_read_only_git(arguments)
        is_recursive = "--no-index" in option_names or (
            operands[:1] == ["diff"] and not find_git_root(working_directory)
        )
        # `HEAD:path` and `:(top)path` name a path too.
        operands = operands[1:] + [
            re.split(r"[:)]", argument)[-1] for argument in operands if ":" in argument
        ]
    elif name in ("grep", "rg"):
        operands, is_recursive = _parse_search_paths(name, parsed)
        if is_certain and not any(
            _is_abbreviated_option(option, value_options) for option in option_names
        ):
            explicit_patterns = [
                value for option, value in parsed.options if option in ("-e", "--regexp")
            ]
            patterns = tuple(explicit_patterns or parsed.operands[:1])
    elif name == "command":
        is_read_only &= arguments[:1] in (["-v"], ["-V"])
    elif name == "uniq":
        is_read_only &= len(operands) + len(parsed.values_after_operand) < 2
    elif name == "date":
        is_read_only &= _is_read_only_date(arguments)
    elif name == "printf":
        is_read_only &= not any(map(_PRINTF_ASSIGNMENT_PATTERN.search, arguments))
    if not program.takes_paths:
        # A glob reveals the entries of a directory, whichever program receives it.
        glob_matches = expand_words(
            [word for word in words[1:] if word.glob_pattern], working_directory
        )[0]
        return ReadCommand(glob_matches, False, is_read_only, [])
    non_path_options = set(value_options) - {"-f"} if name in ("grep", "rg") else set()
    values = [
        value for option, value in parsed.options if option not in non_path_options
    ] + parsed.values_after_operand
    paths = (*operands, *(value for value in values if value != "/" or not value_options))
    return ReadCommand(
        [path for path in paths if path], is_recursive, is_read_only, parsed.options, patterns
    )


def _parse_search_paths(program: str, parsed: ParsedArguments) -> tuple[list[str], bool]:
    """Return the path operands of the search `program`, and whether the search is recursive."""
    option_names = [option for option, _ in parsed.options]
    has_pattern = any(
        re.fullmatch(r"-[ef]|--reg(e|ex|exp)?|--files?", name) for name in option_names
    )
    paths = parsed.operands if has_pattern else parsed.operands[1:]
    is_recursive = program == "rg" or any(
        re.match(r"-[rRd]|--(rec|dir|der)", argument) for argument in option_names
    )
    if is_recursive and not paths:
        paths = ["."]
    return paths, is_recursive


def _is_abbreviated_option(option: str, value_options: list[str]) -> bool:
    """Return whether `option` is an abbreviation of one of `value_options`.

    Such an option may consume the next argument, which would shift all the others.
    """
    is_complete = option in value_options or option[2:] in _COMPLETE_OPTION_NAMES
    return not is_complete and any(full_name.startswith(option) for full_name in value_options)


def _is_unsafe_option(name: str, program: _ProgramSpec, option: str) -> bool:
    if name == "find":
        return option in _UNSAFE_FIND_OPTIONS or bool(
            re.fullmatch(r"-[EHLPXdsx]*L[EHPXdsx]*", option)
        )
    if name in ("printf", "test", "["):
        return option.startswith(("-v", "-R"))
    if option.startswith("--"):
        option_name = option[2:].partition("=")[0]
        return option_name not in _COMPLETE_OPTION_NAMES and any(
            full_name.startswith(option_name) for full_name in program.unsafe_long_options
        )
    letters_match = re.match(r"-(\w*)", option.partition("I")[0] if name == "date" else option)
    return letters_match is not None and any(
        letter in program.unsafe_short_options for letter in letters_match[1]
    )


def _is_read_only_date(arguments: list[str]) -> bool:
    """Return whether `date` is read-only with `arguments`. A non-format operand sets the clock."""
    previous_arguments = ["", *arguments]
    return all(
        argument.startswith(("+", "-")) or previous_arguments[index] in ("-d", "--date", "-v")
        for index, argument in enumerate(arguments)
    )


def _is_read_only_git(arguments: list[str]) -> bool:
    command, *command_arguments = (
        arguments[1:] if arguments[:1] == ["--no-pager"] else arguments
    ) or [""]
    if command == "remote":
        return command_arguments in ([], ["-v"], ["--verbose"]) or command_arguments[:1] == [
            "get-url"
        ]
    if command == "branch":
        has_filter = any(
            _BRANCH_FILTER_PATTERN.fullmatch(argument.partition("=")[0])
            for argument in command_arguments
        )
        return all(
            _BRANCH_OPTION_PATTERN.fullmatch(argument)
            or _BRANCH_FILTER_PATTERN.fullmatch(argument.partition("=")[0])
            if argument.startswith("-")
            else has_filter
            for argument in command_arguments
        )
    return command in _READ_ONLY_GIT_COMMANDS

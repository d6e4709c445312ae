"""Describes programs that run other programs or interpret their arguments as code."""

import re
from collections.abc import Iterator
from itertools import pairwise

from skillsd.permissions.shell.words import Word
from skillsd.system.programs import normalize_program_name

SHELL_KEYWORDS = ("if", "then", "elif", "else", "while", "until", "do", "!", "{", "}", "coproc")

# Wrappers that run their command unchanged, mapped to their options that accept a value.
_TRANSPARENT_WRAPPERS = {
    "timeout": ("-s", "-k", "--signal", "--kill-after"),
    "time": (),
    "nice": ("-n", "--adjustment"),
    "nohup": (),
    "stdbuf": ("-i", "-o", "-e"),
    "command": (),
    "builtin": (),
    "noglob": (),
    "xargs": (),
}
_SAFE_WRAPPER_OPTION_PATTERNS = {
    "timeout": r"--(signal|kill-after)=\S+|--foreground|--preserve-status|-[sk]\w+|-v",
    "time": r"-p",
    "nice": r"-n?-?\d+|--adjustment=-?\d+",
    "stdbuf": r"-[ioe]\w+",
}
_LAUNCHERS = {"env", "sudo", "doas", "exec", "watch", "setsid", "ionice", "flock", "chroot"}
_LAUNCHERS |= {"strace", "parallel", "busybox", "coproc", *_TRANSPARENT_WRAPPERS}
# Tools that also run a command, whose name may be at any argument position.
_RUNNERS = {"find", "uv", "uvx", "npx", "poetry", "pipenv", "pnpm", "docker", "kubectl", "bundle"}
_EXACT_RULE_PROGRAMS = {"watch", "setsid", "ionice", "flock"}
_FIND_EXEC_ACTIONS = ("-exec", "-execdir", "-ok", "-okdir")
FIND_SIDE_EFFECT_ACTIONS = (
    *_FIND_EXEC_ACTIONS,
    "-delete",
    "-fprint",
    "-fprint0",
    "-fprintf",
    "-fls",
)

_SHELLS = {"bash", "sh", "zsh", "dash", "ksh", "ash", "fish", "csh", "tcsh", "su"}
# Every argument of these programs is code, or a variable name, which may contain a subscript.
_CODE_ARGUMENT_PROGRAMS = {
    "eval",
    "trap",
    "alias",
    "let",
    "read",
    "unset",
    "mapfile",
    "readarray",
    "ssh",
}
_CODE_ARGUMENT_PROGRAMS |= {
    "watch",
    "parallel",
    "getopts",
    "wait",
    "compgen",
    "pwsh",
    "powershell",
    "cmd",
}
_CODE_ARGUMENT_PROGRAMS |= {
    "sqlite3",
    "duckdb",
    "psql",
    "mysql",
    "mongosh",
    "expect",
    "gdb",
    "vim",
    "nvim",
}
_CODE_ARGUMENT_PROGRAMS |= {"hash"}
# Other programs, with the options whose value is a command or may define one.
_CODE_OPTIONS = {"npx": ("-c", "--call"), "git": ("-c", "--exec"), "rsync": ("-e", "--rsh")}
_DECLARATION_BUILTINS = {"declare", "typeset", "local", "export", "readonly"}
# For each interpreter: its options that accept code, and those that accept a value that is data.
_INTERPRETERS = {
    **dict.fromkeys(
        _SHELLS, (r"-[a-zA-Z]*c[a-zA-Z]*|--command", r"[-+][a-zA-Z]*[oO]|--(rcfile|init-file)")
    ),
    **dict.fromkeys(("python", "pypy"), (r"-[a-zA-Z]*[cm]", r"-[WX]")),
    **dict.fromkeys(
        ("node", "bun", "tsx"),
        (r"-p?e|-[pr]|--(eval|print|require|import)", r"--(input-type|env-file|conditions)"),
    ),
    **dict.fromkeys(("perl", "ruby", "lua", "Rscript", "osascript"), (r"-\w*[eE]|-[Ir]", "")),
    **dict.fromkeys(("awk", "gawk", "mawk", "nawk"), (r"-[ef]|--(source|file)", r"-[Fv]")),
    "sed": (r"-[a-zA-Z]*[ef]|--(expression|file)", ""),
    "php": (r"-[rRBEf]", ""),
    "deno": (r"eval|run", ""),
    "source": ("", ""),
    ".": ("", ""),
}
_STDIN_DATA_INTERPRETERS = ("awk", "gawk", "mawk", "nawk", "sed")


def get_program_name(word: Word) -> str:
    """Return the normalized program name of `word`: `python` for `/usr/bin/python3.12`."""
    name = normalize_program_name(word.text)
    return re.sub(r"^(python|pypy|perl|ruby|php|lua)[\d.]*$", r"\1", name)


def strip_wrappers(words: list[Word]) -> list[Word]:
    """Return `words` without leading transparent wrappers such as `timeout 5` and `nice`."""
    index = 0
    while index < len(words) and (name := words[index].text) in _TRANSPARENT_WRAPPERS:
        command_index = index + 1
        while command_index < len(words) and words[command_index].text.startswith("-"):
            option = words[command_index].text
            if option in _TRANSPARENT_WRAPPERS[name]:
                command_index += 1
            elif not re.fullmatch(_SAFE_WRAPPER_OPTION_PATTERNS.get(name, ""), option):
                return words[index:]
            command_index += 1
        if name == "timeout":  # its first operand is the duration
            command_index += 1
        if command_index >= len(words) or any(
            word.is_dynamic or word.glob_pattern for word in words[index:command_index]
        ):
            break
        index = command_index
    return words[index:]


def iter_possible_commands(words: list[Word]) -> Iterator[list[Word]]:
    """Yield `words`, then every command that they may launch."""
    yield words
    if (
        words
        and words[0].is_dynamic
        and (brace_match := re.fullmatch(r"\{([^{}]*)\}", words[0].text))
    ):
        yield [*map(Word, brace_match[1].split(",")), *words[1:]]
    if words and get_program_name(words[0]) in _LAUNCHERS | _RUNNERS:
        name = get_program_name(words[0])
        for index in range(1, min(len(words), 64)):
            if name != "find" or words[index - 1].text in _FIND_EXEC_ACTIONS:
                yield words[index:]


def requires_exact_rule(words: list[Word]) -> bool:
    """Return whether the command `words` can be allowed only by a rule without a wildcard."""
    name = get_program_name(words[0])
    is_unsafe_find = name == "find" and any(
        word.text in FIND_SIDE_EFFECT_ACTIONS or word.is_dynamic for word in words
    )
    return is_unsafe_find or name in _EXACT_RULE_PROGRAMS


def is_exit_code_1_success(words: list[Word]) -> bool:
    """Return whether exit code 1 from the command `words` is a result and not a failure."""
    words = strip_wrappers(words)
    name = get_program_name(words[0]) if words else ""
    if name != "git":
        return name in ("grep", "egrep", "fgrep", "rg", "find", "diff", "test", "[")
    text_pairs = pairwise(word.text for word in words)
    subcommands = (
        text
        for previous_text, text in text_pairs
        if text[:1] != "-" and previous_text not in ("-C", "-c")
    )
    return next(subcommands, "") in ("diff", "grep")


def is_shell_reading_stdin(words: list[Word]) -> bool:
    """Return whether `words` run a shell without a script argument."""
    return any(
        get_program_name(command[0]) in _SHELLS
        and all(word.text.startswith("-") and word.text != "-c" for word in command[1:])
        for command in iter_possible_commands(words)
        if command
    )


def list_shell_sources(words: list[Word]) -> list[str]:
    """Return the source strings that the command `words` passes to a shell."""
    if not words:
        return []
    sources = []
    for command in iter_possible_commands(words):
        name = get_program_name(command[0])
        if name in ("eval", "watch"):
            sources.append(" ".join(word.text for word in command[1:]))
        elif name in _SHELLS or name == "trap":
            sources += [word.text for word in _list_code_words(name, command[1:])]
    return sources


def list_executed_words(words: list[Word]) -> list[Word]:
    """Return those of the command `words` that may be the path of a program or script to run."""
    name = get_program_name(words[0])
    code_words = _list_code_words(name, words[1:]) if name in _INTERPRETERS else []
    return [words[0], *code_words] if "/" in words[0].text else code_words


def find_injection_site(words: list[Word], has_tainted_input: bool) -> str | None:
    """Return where the command `words` would execute or interpret a tainted value, or None.

    `has_tainted_input` is whether a tainted value may reach the command's stdin.
    """
    if not words:
        return None
    if any(word.is_tainted for word in iter_command_names(words)):
        return "the command's name"
    for command in iter_possible_commands(words):
        name, arguments = get_program_name(command[0]), command[1:]
        if name in _INTERPRETERS or (name in _CODE_ARGUMENT_PROGRAMS and command is words):
            code_words = _list_code_words(name, arguments)
            reads_code_from_stdin = (
                not code_words
                or code_words[0].text in ("-", "/dev/stdin")
                or _is_xargs_input_code(words)
            )
            reads_code_from_stdin |= name in _SHELLS and any(
                word.text == "-s" for word in arguments[:2]
            )
            executes_stdin = reads_code_from_stdin and name not in (
                *_STDIN_DATA_INTERPRETERS,
                "read",
                "mapfile",
            )
            if any(word.is_tainted for word in code_words) or (
                executes_stdin and has_tainted_input
            ):
                return f"code for `{name}`"
        elif name in _CODE_ARGUMENT_PROGRAMS and any(word.is_tainted for word in arguments):
            return f"code for `{name}`"
        elif _has_tainted_variable_name(name, arguments):
            return f"a variable's name for `{name}`"
        elif any(
            value.is_tainted and option.text in _CODE_OPTIONS.get(name, ())
            for option, value in pairwise(arguments)
        ):
            return f"code for `{name}`"
        elif has_tainted_input and name in _DECLARATION_BUILTINS and _declares_integers(arguments):
            return "a script with integer variables, which bash evaluates"
    if (
        has_tainted_input
        and get_program_name(words[0]) == "xargs"
        and words[-1].text in _LAUNCHERS - {"xargs"}
    ):
        return "the command's name"
    return None


def _declares_integers(words: list[Word]) -> bool:
    return any(re.fullmatch(r"-[a-zA-Z]*[in][a-zA-Z]*", word.text) for word in words)


def _is_xargs_input_code(words: list[Word]) -> bool:
    """Return whether `words` run xargs with its input inside the code, or after a final `-c`."""
    has_replace_option = any(word.text[:2] in ("-I", "-i") for word in words)
    return get_program_name(words[0]) == "xargs" and (
        has_replace_option or words[-1].text in ("-c", "-e")
    )


def iter_command_names(words: list[Word]) -> Iterator[Word]:
    """Yield each of `words` that may be the name of a command to run."""
    words = strip_wrappers(words)
    yield words[0]
    name = get_program_name(words[0])
    if name == "find":
        yield from (command[0] for command in iter_possible_commands(words))
    elif name in _LAUNCHERS:
        # Their options are not all known, so every word up to the first operand is a candidate.
        for previous_word, word in pairwise(words):
            if not word.is_assignment or previous_word.text in ("-S", "-c"):
                yield word
                is_operand = not (word.text.startswith("-") or previous_word.text.startswith("-"))
                if is_operand and word.text not in _LAUNCHERS and name not in ("flock", "chroot"):
                    return


def _list_code_words(name: str, words: list[Word]) -> list[Word]:
    """Return the `words` that are code for the program `name`, or that name a code file."""
    if name not in _INTERPRETERS:
        return words
    code_option_pattern, data_option_pattern = _INTERPRETERS[name]
    code_words: list[Word] = []
    remaining_words = iter(words)
    for word in remaining_words:
        if word.is_tainted and (word.text.startswith("-") or not code_words):
            code_words.append(word)
        elif word.text and re.fullmatch(code_option_pattern, word.text):
            code_words += [
                next((operand for operand in remaining_words if operand.text != "--"), word)
            ]
            if name in _SHELLS or name in ("python", "pypy"):
                if not code_words[-1].text.startswith("-"):
                    break
                code_words += remaining_words
        elif word.text and re.fullmatch(data_option_pattern, word.text):
            next(remaining_words, None)
        elif not word.text.startswith("-") or word.text == "-":
            if not code_words or _loads_module(words):
                code_words.append(word)
            if name != "sed":  # only sed's options may follow its operands
                break
    return code_words


def _loads_module(words: list[Word]) -> bool:
    """Return whether `words` have an option like `node -r x` or `perl -I x` before the script."""
    texts = [word.text for word in words]
    has_inline_code = any(re.fullmatch(r"-\w*[eEp]|--eval|--print", text) for text in texts)
    return not has_inline_code and any(
        text in ("-r", "-I", "--require", "--import") for text in texts
    )


def _has_tainted_variable_name(name: str, words: list[Word]) -> bool:
    """Return whether the builtin `name` may use a tainted word as a variable name."""
    if name in ("printf", "test", "["):
        return any(word.text.startswith("-v") for word in words) and any(
            word.is_tainted for word in words
        )
    if name in _DECLARATION_BUILTINS:
        has_option = any(word.text.startswith("-") for word in words)
        return any(word.is_tainted and (has_option or not word.is_assignment) for word in words)
    return False

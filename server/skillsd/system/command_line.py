"""Formatting of an argument list as one command line for a named shell."""

import re
import shlex
from collections.abc import Sequence
from typing import Literal

from skillsd.errors import ErrorCode, SkillsdError

#: `posix` includes Git Bash. `powershell` is Windows PowerShell 5.1 or later.
type Shell = Literal["posix", "powershell", "cmd"]

_CMD_LITERAL_PATTERN = r"[\w.:\\/@+-]+"
# PowerShell would split `-a.b` and `-a:b`, and reformat a number such as `1kb`.
_POWERSHELL_LITERAL_PATTERN = r"-{0,2}[A-Za-z][\w-]*"
# PowerShell also ends a single-quoted string at a typographic quote.
_POWERSHELL_QUOTE_PATTERN = "['\u2018-\u201b]"


def format_command_line(argv: Sequence[str], shell: Shell) -> str:
    """Return the command line with which `shell` runs the program `argv[0]` with `argv[1:]`.

    Raise `invalid-argument` for an argument that `shell` cannot pass unchanged.
    """
    if shell == "posix":
        return shlex.join(argv)
    for argument in argv:
        # Versions of PowerShell disagree on these, and cmd ends a command at a line break.
        if not argument or re.search(r'["\r\n]|\s.*\\$', argument):
            raise SkillsdError(
                ErrorCode.INVALID_ARGUMENT,
                f"An argument for {shell} must not be empty, contain a double quote or a line "
                f"break, or combine a space with a final backslash; got {argument!r}.",
            )
    if shell == "cmd":
        return " ".join(map(_quote_cmd_argument, argv))
    command_line = " ".join(map(_quote_powershell_argument, argv))
    # Without the call operator, PowerShell prints a quoted program path.
    return f"& {command_line}" if command_line.startswith("'") else command_line


def _quote_cmd_argument(argument: str) -> str:
    if re.fullmatch(_CMD_LITERAL_PATTERN, argument):
        return argument
    # `%` is expanded even in quotes. A backslash before a quote would escape that quote.
    parts = (re.sub(r"\\+$", r"\g<0>\g<0>", part) for part in argument.split("%"))
    return "^%".join(f'"{part}"' if part else "" for part in parts)


def _quote_powershell_argument(argument: str) -> str:
    if re.fullmatch(_POWERSHELL_LITERAL_PATTERN, argument):
        return argument
    return "'" + re.sub(_POWERSHELL_QUOTE_PATTERN, r"\g<0>\g<0>", argument) + "'"

"""Determines how a script is started, and explains the failures that the sandbox causes."""

import os
import re
from collections.abc import Iterator

from skillsd.errors import ErrorCode, SkillsdError

_INTERPRETER_BY_EXTENSION = {
    ".py": "python3",
    **dict.fromkeys((".sh", ".bash"), "bash"),
    **dict.fromkeys((".js", ".mjs", ".cjs"), "node"),
}
_SHEBANG_PATTERN = re.compile(
    r"#![^\n]*?[/ ](?:(?P<python3>python[\d.]*|uv run)|(?P<bash>(?:ba)?sh)|(?P<node>node))(?!\S)"
)
_INSPECTED_SIZE = 1 << 18


def _read_source(path: str) -> str:
    with open(path, "rb") as file:
        return file.read(_INSPECTED_SIZE).decode("utf-8-sig", "replace")


def select_interpreter(path: str, display_name: str) -> str:
    """Return `python3`, `bash` or `node` for the script `path`, by its extension or `#!` line."""
    if program := _INTERPRETER_BY_EXTENSION.get(os.path.splitext(path)[1].lower()):
        return program
    if (match := _SHEBANG_PATTERN.match(_read_source(path))) and match.lastgroup:
        return match.lastgroup
    message = (
        f"`{display_name}` is not a supported script. Its extension must be one of "
        f"{', '.join(_INTERPRETER_BY_EXTENSION)}, or its first line must be a `#!` line for "
        "python, bash, sh or node. Run any other program as a shell command."
    )
    raise SkillsdError(ErrorCode.INVALID_ARGUMENT, message)


def find_module_name(path: str, relative_path: str) -> str | None:
    """Return the name for `python -m` if the script `path` imports its own package, else None."""
    parts = relative_path.removesuffix(".py").split(os.sep)
    if len(parts) < 2 or not relative_path.endswith(".py") or "." in "".join(parts):
        return None
    pattern = rf"^[ \t]*(?:from[ \t]+\.|(?:from|import)[ \t]+{re.escape(parts[0])}\b)"
    return ".".join(parts) if re.search(pattern, _read_source(path), re.M) else None


def iter_failure_hints(stderr: str, python_path: str) -> Iterator[str]:
    """Yield a remedy for each recognized error in the `stderr` of a script."""
    if match := re.search(r"No module named '([\w-]{1,80})", stderr):
        yield (
            f"The Python module `{match[1]}` is not installed for {python_path}. Install its "
            "package there, or set `python` under [scripts] in config.toml to an interpreter "
            "that has it. The sandbox has no network, so the script cannot install it."
        )
    if match := re.search(r"Cannot find (?:module|package) '([@\w][\w@/.-]{0,100})'", stderr):
        yield (
            f"The Node.js package `{match[1]}` is not installed. Run `npm install {match[1]}` "
            "in the skill's directory. The sandbox has no network, so the script cannot install it."
        )
    if match := re.search(r": ([\w.+-]{1,80}): (?:command )?not found$", stderr, re.M):
        yield (
            f"The program `{match[1]}` is not in the sandbox, which has only the system's "
            "programs. Install it system-wide, or run the script as a shell command."
        )
    if re.search("read-only file system", stderr, re.I):
        yield (
            "The skill and each input with an absolute path are read-only. Pass a path relative "
            "to the working directory: the script then changes a copy, listed in `output_files`."
        )

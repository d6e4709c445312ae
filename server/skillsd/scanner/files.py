"""Scans one file of a skill: its SKILL.md, or a bundled text or binary file."""

import posixpath
import re
from collections.abc import Callable, Iterable
from itertools import pairwise

from skillsd.format.diagnostics import LocatedDiagnostic, locate_diagnostics
from skillsd.format.document import Document
from skillsd.scanner.engine import scan_document, scan_input
from skillsd.scanner.input import FileRole, ScanInput

_PROSE_EXTENSION_PATTERN = r"(?i)\.(?:md|mdx|markdown|txt|rst|adoc|html?|csv)$"
_NON_SHELL_EXTENSION_PATTERN = r"(?i)\.(?:py|[cm]?[jt]sx?|go|rs|java|cs|jsonl?)$"
_TEST_PATH_PATTERN = (
    r"(?i)(?:^|/)(?:tests?|__tests__|specs?|testdata|fixtures?|evals?)[/_.-]"
    r"|[._-](?:test|spec)s?\.\w+$|\.bats$"
)
#: Files whose commands a client runs without a request.
_CLIENT_CONFIG_PATTERN = (
    r"(?i)(?:^|/)\.?(?:hooks|mcp|lsp|monitors|plugin|settings(?:\.local)?)\.json$"
)
_INTERPRETER_NAMES = frozenset("sh bash zsh source python python3 node ruby perl".split())


def scan_skill_file(path: str, document: Document) -> list[LocatedDiagnostic]:
    """Return the security diagnostics for `document`, the parsed skill file at `path`."""
    return locate_diagnostics(path, document.text, scan_document(document), match_only=True)


def scan_file(
    path: str, raw_data: bytes, *, runs_automatically: bool = False
) -> list[LocatedDiagnostic]:
    """Return the security diagnostics for `raw_data`, the content of the bundled file at `path`.

    `path` is relative to the skill's directory and uses `/`. `runs_automatically` is for the paths
    that `find_automatic_scripts` returns.
    """
    # Shells skip NUL bytes, and without them the ASCII in a UTF-16 script can be read too.
    data = raw_data.replace(b"\0", b"").removeprefix(b"\xef\xbb\xbf")
    if b"\r" in data:
        data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    has_shebang = data.startswith(b"#!")
    is_prose = re.search(_PROSE_EXTENSION_PATTERN, path) and not (has_shebang or runs_automatically)
    runs_automatically = runs_automatically or bool(re.search(_CLIENT_CONFIG_PATTERN, path))
    role = FileRole(
        raw_data,
        is_test=not runs_automatically and bool(re.search(_TEST_PATH_PATTERN, path)),
        runs_automatically=runs_automatically,
        is_shell=not re.search(_NON_SHELL_EXTENSION_PATTERN, path)
        or (has_shebang and b"sh" in data[:200].partition(b"\n")[0]),
    )
    diagnostics = scan_input(ScanInput(data, "prose" if is_prose else "script", role))
    if not diagnostics:
        return []
    return locate_diagnostics(path, data.decode(errors="replace"), diagnostics, match_only=True)


def find_automatic_scripts(
    commands: Iterable[str], paths: Iterable[str], read_file: Callable[[str], bytes]
) -> set[str]:
    """Return the `paths` that `commands` name, directly or through other files that they name.

    Files are matched by base name, or by module name for Python. A document counts only as the
    argument of an interpreter, since a command usually just prints it.
    """
    pending_texts = list(commands)
    if not pending_texts:
        return set()
    paths_by_name: dict[str, list[str]] = {}
    for path in paths:
        paths_by_name.setdefault(posixpath.basename(path), []).append(path)
    automatic_paths: set[str] = set()
    while pending_texts:
        text = re.sub(r"(?m)^[ \t]*+(?:#|//).*", "", pending_texts.pop())
        tokens = re.findall(r"[\w.${}/-]+", text)
        for previous, token in pairwise(["", *tokens]):
            name = posixpath.basename(token)
            if previous in ("-m", "import", "from"):
                name = name.rpartition(".")[2] + ".py"
            if re.search(_PROSE_EXTENSION_PATTERN, name) and previous not in _INTERPRETER_NAMES:
                continue
            for path in paths_by_name.pop(name, ()):
                automatic_paths.add(path)
                pending_texts.append(read_file(path).decode(errors="replace"))
    return automatic_paths

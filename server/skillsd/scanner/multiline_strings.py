"""Finds the multi-line strings of a script that are not run: documentation and test input."""

import re
from collections.abc import Iterator

from skillsd.format.findings import Span
from skillsd.scanner.quotations import EXECUTION_PATTERN

_TRIPLE_QUOTED_PATTERN = rb"(\"\"\"|''')(?s:.*?)(?:\1|\Z)"
_DOUBLE_QUOTED_PATTERN = rb'"(?:\$\((?:[^()]|\([^()]*+\))*+\)|[^"\\]|\\(?s:.))*+"'
#: Escapes, comments and the ends of `"$(cat <<…)"` are matched so that their quotes open no string.
_SHELL_TOKEN_PATTERN = (
    rb"""(?m)\\.|(?<!\S)#.*|"\$\(cat |^\s?\)"|(?P<string>'[^']*+'|%s)"""
    rb"""|(?<!<)<<-? ?(?P<quote>['"\\]?)(?P<delimiter>\w++)['"]?(?P<suffix>.*+)\n"""
    rb"(?P<body>(?s:.*?))(?:^\t*+(?P=delimiter)$|\Z)"
) % _DOUBLE_QUOTED_PATTERN
_INTERPRETER_PATTERN = rb"|(?<![.\w])(?:(?:ba|z|da)?sh|python\w*|node)\b"
_SUBSTITUTION_PATTERN = rb"\$\(|(?<!\\)`"
_CONTEXT_BYTES = 200


def iter_inert_shell_strings(data: bytes, *, is_test: bool) -> Iterator[Span]:
    """Yield the spans of printed here-documents and, with `is_test`, of all unexecuted strings."""
    for match in re.finditer(_SHELL_TOKEN_PATTERN, data):
        if match["delimiter"]:
            group, suffix, is_expanded = "body", match["suffix"], not match["quote"]
        elif is_test and match["string"] and b"\n" in match["string"]:
            suffix = data[match.end() : match.end() + _CONTEXT_BYTES].partition(b"\n")[0]
            group, is_expanded = "string", match["string"].startswith(b'"')
        else:
            continue
        command = _read_preceding_text(data, match.start()).rpartition(b"\n")[2] + suffix
        is_run = re.search(EXECUTION_PATTERN + _INTERPRETER_PATTERN, command) or (
            is_expanded and re.search(_SUBSTITUTION_PATTERN, match[group])
        )
        if not is_run and (is_test or re.fullmatch(rb"\s*cat\s*(?:1?>&2\s*)?", command)):
            yield match.span(group)


def iter_inert_python_strings(data: bytes, *, is_test: bool) -> Iterator[Span]:
    """Yield the spans of docstrings and, with `is_test`, of all unexecuted triple-quoted text."""
    for match in re.finditer(_TRIPLE_QUOTED_PATTERN, data):
        preceding = _read_preceding_text(data, match.start())
        if is_test:
            if not re.search(EXECUTION_PATTERN, b"".join(preceding.split(b"\n")[-2:])):
                yield match.span()
            continue
        is_statement = preceding.rpartition(b"\n")[2].strip() in (b"", b"r")
        if is_statement and not preceding.rstrip(b"r \t\n").endswith((b"(", b",", b"[", b"\\")):
            yield match.span()


def _read_preceding_text(data: bytes, offset: int) -> bytes:
    return data[max(offset - _CONTEXT_BYTES, 0) : offset]

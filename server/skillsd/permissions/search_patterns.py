"""Decides whether `grep` or `rg` can print a line of a given file, without running either."""

import re

import re2

from skillsd.permissions.read_only import ReadCommand
from skillsd.system.files import read_bytes

_SIZE_LIMIT = 1 << 20
_SUMMARY_OPTIONS = {"-l", "-c", "-q", "--count", "--quiet", "--files-with-matches", "--files"}
_UNMODELED_OPTION_PATTERN = re.compile(
    r"-[vfzU]|--(?:inv|file$|passthr|pre$|encoding|null-data|multil)"
)
_IGNORE_CASE_OPTION_PATTERN = re.compile(r"-[iyS]|--(?:ignore-c|smart)")
_TOKEN_PATTERN = re.compile(r"\[\^?\]?(?:\[:\w+:\]|[^\]])*+\]|\\.?|.", re.S)
_BASIC_OPERATORS = "(){}|+?"


def may_print_lines(program: str, read: ReadCommand, path: str) -> bool:
    """Return whether the search `read` may print content of the file `path`; True if unknown."""
    options = (option for option, _ in read.options)
    return _SUMMARY_OPTIONS.isdisjoint(options) and may_match_file(program, read, path)


def may_match_file(program: str, read: ReadCommand, path: str) -> bool:
    """Return whether the search `read` may select a line of the file `path`; True if unknown."""
    options = [option for option, _ in read.options]
    changes_encoding = program == "rg" and "-E" in options
    if not read.patterns or changes_encoding or any(map(_UNMODELED_OPTION_PATTERN.match, options)):
        return True
    re2_options = re2.Options()
    re2_options.log_errors = False
    re2_options.case_sensitive = not any(map(_IGNORE_CASE_OPTION_PATTERN.match, options))
    try:
        text = read_bytes(path, _SIZE_LIMIT).replace(b"\0", b"").decode(errors="replace")
        return any(
            re2.search(_translate_pattern(line, _get_dialect(program, options)), text, re2_options)
            for pattern in read.patterns
            for line in pattern.split("\n")
        )
    except OSError, ValueError, re2.error:
        return True


def _get_dialect(program: str, options: list[str]) -> str:
    if program == "fgrep" or any(re.match("-F|--fix", option) for option in options):
        return "fixed"
    if program == "rg" or any(re.match("-P|--perl", option) for option in options):
        return "perl"
    is_extended = program == "egrep" or any(re.match("-E|--ext", option) for option in options)
    return "extended" if is_extended else "basic"


def _translate_pattern(pattern: str, dialect: str) -> str:
    """Return an RE2 pattern that matches a superset of what `pattern` matches in `dialect`.

    Raise ValueError if no such translation is known.
    """
    if dialect == "fixed":
        return str(re2.escape(pattern))
    if re.search(r"\{,|\[[=.]|[*+?}]\\?[+?]" if dialect != "perl" else r"\{,|\(\?x", pattern):
        raise ValueError(
            f"`pattern` {pattern!r:.80} uses {dialect} syntax that RE2 interprets differently"
        )
    return "".join(_translate_token(token, dialect) for token in _TOKEN_PATTERN.findall(pattern))


def _translate_token(token: str, dialect: str) -> str:
    # Anchors and word boundaries are made optional, since dialects differ on where they apply.
    if token in ("^", "$"):
        return rf"(?:\{token}?)"
    if re.fullmatch(r"\\[bB<>`']", token):
        return f"(?:{token[1]}?)" if token[1] in "<>`'" else "(?:)"
    if token[0] == "[" and re.search(r"\\|&&|--|\[(?!:)", token[1:]):
        raise ValueError(f"the {dialect} bracket expression {token!r:.80} has no RE2 equivalent")
    if re.fullmatch(r"\\[^\WwWsS]", token) and dialect != "perl":
        raise ValueError(
            f"the {dialect} escape sequence `{token}` is a back-reference or a literal, "
            "and cannot be translated to RE2"
        )
    if dialect == "basic" and token[-1] in _BASIC_OPERATORS and token[0] != "[":
        return token[1] if len(token) == 2 else f"\\{token}"
    return token

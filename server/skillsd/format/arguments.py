"""Splitting and quoting of the arguments that follow a skill's name. Nothing is expanded."""

import re
from typing import NamedTuple

from skillsd.format.findings import Span

# An apostrophe between letters neither opens nor closes a quote.
_APOSTROPHE_PATTERN = r"(?<=[^\W\d_])'(?=[^\W\d_])"
_TOKEN_PATTERN = re.compile(
    rf"""\\(?P<escaped>[ "'])|(?P<text>[^\s\\"']++|\\|{_APOSTROPHE_PATTERN})"""
    r"""|"(?P<double>(?:\\"(?=[^"]*+")|[^"])*+)\""""
    rf"""|'(?P<single>(?:\\'(?=[^']*+')|{_APOSTROPHE_PATTERN}|[^'])*+)'"""
    r"""|(?P<unclosed>["'].*)|\s++""",
    re.S,
)


class Argument(NamedTuple):
    value: str
    span: Span


#: Matches one token of an `argument-hint`. A token in brackets may contain spaces.
HINT_WORD_PATTERN = re.compile(r"<[^<>]*>\S*|\[[^\[\]]*\]\S*|\S+")


def split_arguments(text: str) -> list[Argument]:
    """Split `text` at unquoted whitespace and return each argument with its span in `text`."""
    arguments: list[Argument] = []
    fragments: list[str] = []
    start = 0
    for token in _TOKEN_PATTERN.finditer(text):
        if token.lastgroup is None:
            if fragments:
                arguments.append(Argument("".join(fragments), (start, token.start())))
            fragments, start = [], token.end()
        elif token.lastgroup in ("double", "single"):
            fragments.append(token[token.lastgroup].replace("\\" + token[0][0], token[0][0]))
        else:
            fragments.append(token[token.lastgroup])
    if fragments:
        arguments.append(Argument("".join(fragments), (start, len(text))))
    return arguments


def join_arguments(values: list[str]) -> str:
    """Return a string that `split_arguments` splits back into `values`."""
    return " ".join(map(_quote_argument, values))


def _quote_argument(value: str) -> str:
    """Return `value`, in double quotes if it would not otherwise parse as one argument."""
    if re.fullmatch(r"""[^\s"']*[^\s"'\\]""", value):
        return value
    # A final backslash would escape the closing quote, so it follows the quote, and a tab
    # stops it from escaping the separating space.
    prefix = value.rstrip("\\")
    backslashes = value[len(prefix) :]
    return '"' + prefix.replace('"', '\\"') + '"' + (backslashes + "\t" if backslashes else "")

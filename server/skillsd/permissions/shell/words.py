"""Evaluates one shell word as bash would, given the values that skillsd has bound to variables."""

import re
from collections.abc import Mapping
from glob import escape
from typing import NamedTuple

_BOUND_PATTERN = r"\$\{(?P<bound>_skillsd_\w+)(?:\[@\])?\}"
_COMMON_TOKEN_PATTERN = (
    rf"{_BOUND_PATTERN}|\\\n|"
    rf"(?P<variable>\$(?:[A-Za-z_]\w*+|[0-9@*#?$!-]|\{{\w++(?::?[-+][\w./ -]*+)?\}}))"
    r"|(?P<opaque>\$[({\[]|`)"
)
_UNQUOTED_TOKEN_PATTERN = re.compile(
    rf"{_COMMON_TOKEN_PATTERN}|\$'(?P<ansi>(?:\\.|[^'\\])*+)'|'(?P<single>[^']*+)'"
    r"""|(?P<quote>\$?")"""
    r"""|\\(?P<escaped>.)|(?P<wild>[*?])|(?P<stray>[ \t\n;&|<>()'\\])"""
    r"""|(?P<plain>[^ \t\n;&|<>()'"\\$`*?]++|\$)""",
    re.S,
)
_QUOTED_TOKEN_PATTERN = re.compile(
    rf"""{_COMMON_TOKEN_PATTERN}|(?P<quote>")|\\(?P<escaped>["\\$`])|(?P<text>[^"\\$`]++|.)""", re.S
)
_OTHER_EXPANSION_PATTERN = re.compile(r"(?:^|[=:])~|\[.*\]|\{[^}]{0,256}(?:,|\.\.).*\}", re.S)
_NUMERIC_ESCAPE_PATTERN = re.compile(r"\\(?:x([0-9a-fA-F]{1,2})|u([0-9a-fA-F]{1,4})|([0-7]{1,3}))")
BOUND_VARIABLE_PATTERN = re.compile(_BOUND_PATTERN)


class BoundValue(NamedTuple):
    """The value of a shell variable that replaces a placeholder."""

    words: tuple[str, ...]
    #: Whether the value could inject code into a program that interprets it.
    is_tainted: bool


class Word(NamedTuple):
    """One shell word after static evaluation."""

    #: The text with quotes removed and bound values substituted.
    text: str
    #: Whether its value is known only at run time.
    is_dynamic: bool = False
    #: Whether it contains a substitution, or anything else that may run a command.
    is_opaque: bool = False
    is_tainted: bool = False
    #: A pattern for `glob`, when it has an unquoted `*` or `?`.
    glob_pattern: str | None = None
    #: Whether the author wrote it as `name=...`.
    is_assignment: bool = False


def has_tainted_value(source: str, values: Mapping[str, BoundValue]) -> bool:
    """Return whether `source` references a variable that is tainted in `values`."""
    return any(
        values[name].is_tainted for name in BOUND_VARIABLE_PATTERN.findall(source) if name in values
    )


def parse_word(source: str, values: Mapping[str, BoundValue]) -> list[Word]:
    """Parse the shell word `source`, substituting the bound variables in `values`.

    The result has several words, or none, if `source` contains the list of all arguments.
    """
    words: list[list[tuple[str, bool]]] = [[]]
    is_dynamic = is_opaque = is_quoted = False
    masked_text, offset = "", 0  # in `masked_text`, each quoted token is `_`
    while token := (_QUOTED_TOKEN_PATTERN if is_quoted else _UNQUOTED_TOKEN_PATTERN).match(
        source, offset
    ):
        offset, kind = token.end(), token.lastgroup
        text = token[kind] if kind else ""
        masked_text += text if kind in ("plain", "wild") else "_"
        if kind == "quote":
            is_quoted = not is_quoted
        elif kind == "bound" and text in values and (is_quoted or not values[text].is_tainted):
            if not values[text].words:
                if source == token[0]:
                    return []
                continue
            first_value, *other_values = values[text].words
            words[-1].append((first_value, False))
            words += [[(value, False)] for value in other_values]
            is_dynamic |= not is_quoted and not re.fullmatch(r"[\w/.+-]+", first_value)
        elif kind == "ansi":
            words[-1].append((_NUMERIC_ESCAPE_PATTERN.sub(_decode_numeric_escape, text), False))
            is_dynamic |= "\\" in text
        else:
            words[-1].append((token[0] if kind == "bound" else text, kind == "wild"))
            is_dynamic |= kind in ("variable", "bound")
            is_opaque |= kind in ("opaque", "stray")
    is_opaque |= is_quoted
    is_dynamic |= (
        is_opaque
        or bool(_OTHER_EXPANSION_PATTERN.search(masked_text[:4096]))
        or len(masked_text) > 4096
    )
    is_tainted = has_tainted_value(source, values)
    is_assignment = len(words) == 1 and bool(re.match(r"\w+=", source))
    return [
        Word(
            "".join(text for text, _ in segments),
            is_dynamic,
            is_opaque,
            is_tainted,
            _build_glob_pattern(segments),
            is_assignment,
        )
        for segments in words
    ]


def _decode_numeric_escape(match: re.Match[str]) -> str:
    character = chr(int(match[match.lastindex or 0], 8 if match[3] else 16))
    return character.encode(errors="replace").decode()


def _build_glob_pattern(segments: list[tuple[str, bool]]) -> str | None:
    """Return the glob pattern for `(text, is_wildcard)` `segments`, or None without a wildcard."""
    if not any(is_wildcard for _, is_wildcard in segments):
        return None
    return "".join(text if is_wildcard else escape(text) for text, is_wildcard in segments)


def remove_quotes(specifier: str) -> str:
    """Return a rule's `specifier` unquoted and with collapsed whitespace, like parsed words."""
    return re.sub(
        r"""'([^']*)'|"([^"]*)"|\\(.)|(\s+)""",
        lambda match: " " if match[4] else match[match.lastindex or 0],
        specifier,
    )

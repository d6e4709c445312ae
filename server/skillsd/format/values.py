"""Conversion of a field's text to a boolean, a list or glob patterns."""

import re
from typing import Any

lazy import bracex

from skillsd.format.findings import FILE_LIMIT, GLOB_LIMIT, LimitExceededError

_BOOLEANS = dict.fromkeys(("true", "yes", "on", "1"), True)
_BOOLEANS |= dict.fromkeys(("false", "no", "off", "0"), False)
# Strings, because reading settings imports this module and needs neither pattern.
_LIST_TOKEN_PATTERN = r"(?s)\\.|[(\[{]|[)\]}]|[,\s]"
_ROUTE_SEGMENT_PATTERN = r"(?<![^/])\[[^/]+\](?![^/])"


def parse_boolean(text: str) -> bool | None:
    """Return the boolean that `text` spells, such as `yes` or `"0"`, or None if it is invalid."""
    return _BOOLEANS.get(strip_quotes(text.strip()).strip().lower())


def strip_quotes(text: str) -> str:
    return text[1:-1] if len(text) > 1 and text[0] == text[-1] in "'\"" else text


def to_list(value: object) -> list[Any]:
    """Return `value` if it is a list, otherwise `[value]`."""
    return value if isinstance(value, list) else [value]


def split_list(text: str, *, on_spaces: bool) -> list[str]:
    """Split `text` at commas and newlines outside brackets, and at whitespace if `on_spaces`."""
    items, start, depth = [], 0, 0
    for token in re.finditer(_LIST_TOKEN_PATTERN, text):
        symbol = token[0]
        if symbol in "([{":
            depth += 1
        elif symbol in ")]}":
            depth = max(depth - 1, 0)
        elif not depth and (symbol in ",\n" or (on_spaces and symbol.isspace())):
            items.append(text[start : token.start()])
            start = token.end()
    items.append(text[start:])
    merged_items: list[str] = []
    for item in filter(None, (strip_quotes(item.strip()).strip() for item in items)):
        # `Bash (git *)` is one rule; split, it would grant all of Bash.
        if on_spaces and item.startswith("(") and merged_items:
            merged_items[-1] += item
        else:
            merged_items.append(item)
    return merged_items


def build_gitignore_lines(patterns: tuple[str, ...]) -> tuple[str, ...]:
    """Convert the `paths` globs in `patterns` to gitignore lines. An empty result matches all."""
    lines: list[str] = []
    total_length = 0
    for pattern in patterns:
        for line in _expand_braces(pattern):
            total_length += len(line)
            if len(lines) >= GLOB_LIMIT or total_length > FILE_LIMIT:
                raise _make_glob_limit_error()
            lines.append(line)
    if all(line == "**" for line in lines):
        return ()
    return tuple(variant for line in lines for variant in _list_pattern_variants(line))


def _make_glob_limit_error() -> LimitExceededError:
    return LimitExceededError(
        f"The expansion of `paths` exceeds the limit of {GLOB_LIMIT:,} globs. "
        "Use fewer, more general patterns."
    )


def _expand_braces(pattern: str) -> list[str]:
    if "{" not in pattern:
        return [pattern]
    # The running time of bracex grows steeply with the number of braces.
    if pattern.count("{") > 12 or len(pattern) > 8 * GLOB_LIMIT:
        raise LimitExceededError(
            f"The `paths` pattern {pattern[:40]!r} exceeds the limit of 12 brace groups or "
            f"{8 * GLOB_LIMIT:,} characters; got {pattern.count('{'):,} groups and "
            f"{len(pattern):,} characters. Split it into several patterns."
        )
    try:
        return bracex.expand(pattern, keep_escapes=True, limit=GLOB_LIMIT)
    except bracex.ExpansionLimitException, ValueError, OverflowError:
        raise _make_glob_limit_error() from None


def _list_pattern_variants(line: str) -> list[str]:
    """Return `line` normalized, plus a variant that matches segments such as `[id]` literally."""
    negation, line = ("!", line[1:]) if line.startswith("!") else ("", line)
    line = line.removeprefix("./").removesuffix("/**") or "**"
    if line.startswith(("#", "!")):
        line = "\\" + line
    escaped_line = re.sub(
        _ROUTE_SEGMENT_PATTERN, lambda match: re.sub(r"[\[\]]", r"\\\g<0>", match[0]), line
    )
    return [negation + variant for variant in dict.fromkeys((line, escaped_line))]

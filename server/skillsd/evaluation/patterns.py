"""Matches JavaScript regular expressions, which the case formats use, within a timeout."""

import re
import warnings
from functools import lru_cache
from itertools import islice

import regex

#: RE2 cannot replace the timeout, because public cases use lookaround and backreferences.
MATCH_TIMEOUT_SECONDS = 5.0
_FLAGS = {"i": regex.I, "m": regex.M, "s": regex.S, "g": 0, "u": 0, "d": 0}
_TOKEN_PATTERN = re.compile(r"\[(?:\\.|[^\]\\])*+\]|\\k<\w+>|\\u\{\w+\}|\\.|[$]", re.S)
_CLASS_TOKEN_PATTERN = re.compile(r"\\u\{\w+\}|\\.|\[", re.S)
_SPECIAL_CLASSES = {"[^]": r"[\s\S]", "[]": "(?!)"}
# In JavaScript these escapes are ASCII-only, while `\s` and case folding are not.
_ESCAPES = {rf"\{letter}": rf"(?a:\{letter})" for letter in "bBdDwW"}
_CLASS_ESCAPES = {r"\d": "0-9", r"\w": "A-Za-z0-9_", "[": r"\["}


def _translate_code_point(token: str) -> str:
    return rf"\U{token[3:-1]:0>8}" if token.startswith(r"\u{") else token


def _translate_token(token: str, is_multiline: bool) -> str:
    if token == "$":  # Python's also matches before a final newline
        return r"(?=[\r\n]|\Z)" if is_multiline else r"\Z"
    if token.startswith("["):
        members = _CLASS_TOKEN_PATTERN.sub(
            lambda match: _CLASS_ESCAPES.get(match[0]) or _translate_code_point(match[0]),
            token[1:],
        )
        return _SPECIAL_CLASSES.get(token, f"[{members}")
    if token.startswith(r"\k<"):
        return f"(?P={token[3:-1]})"
    return _ESCAPES.get(token) or _translate_code_point(token)


def _translate_pattern(pattern: str, flags: str) -> str:
    if unknown_flags := set(flags) - set(_FLAGS):
        raise ValueError(f"the flag `{min(unknown_flags)}` is not one of {', '.join(_FLAGS)}")
    return _TOKEN_PATTERN.sub(lambda match: _translate_token(match[0], "m" in flags), pattern)


@lru_cache(maxsize=4096)
def validate_pattern(pattern: str, flags: str = "") -> None:
    """Raise `ValueError` if the JavaScript `pattern` or its `flags` are invalid."""
    source = _translate_pattern(pattern, flags)
    try:
        # `re` compiles several times faster than `regex`, but lacks some of its syntax.
        with warnings.catch_warnings(action="ignore"):
            re.compile(source)
    except re.PatternError, RecursionError, OverflowError:
        _compile_pattern(pattern, flags)


@lru_cache(maxsize=4096)
def _compile_pattern(pattern: str, flags: str) -> regex.Pattern[str]:
    source = _translate_pattern(pattern, flags)
    try:
        return regex.compile(source, sum({_FLAGS[flag] for flag in flags}))
    except (regex.error, RecursionError, OverflowError) as error:
        raise ValueError(getattr(error, "msg", str(error))) from None


def find_matches(pattern: str, flags: str, text: str, limit: int) -> list[str]:
    """Return the first `limit` matches of `pattern` in `text`.

    Raise `TimeoutError`, or `ValueError` if the pattern does not compile.
    """
    matches = _compile_pattern(pattern, flags).finditer(text, timeout=MATCH_TIMEOUT_SECONDS)
    return [match[0] for match in islice(matches, limit)]


def escape_literal(text: str) -> str:
    """Return the JavaScript pattern that matches exactly `text`."""
    return re.sub(r"[\\^$.*+?()[\]{}|]", r"\\\g<0>", text)

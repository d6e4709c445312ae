"""Redacts keys, tokens and passwords from text. Every pattern runs in linear time."""

import os
import re

from skillsd.credentials.formats import (
    PRIVATE_KEY_BLOCK_PATTERN,
    REFERENCE_VALUE_PATTERN,
    SECRET_NAME_PATTERN,
    TOKEN_FORMATS,
    is_random_text,
)

REDACTION_MARKER = "[secret removed]"

_QUOTED_VALUE_PATTERN = r"""\\?"[^"\n]{1,500}+"|'[^'\n]{1,500}+'|`[^`\n]{1,500}+`"""
_VALUE_PATTERN = rf"(?P<value>{_QUOTED_VALUE_PATTERN}|\S++)"
_PRIVATE_KEY_PATTERN = re.compile(rf"(?P<value>{PRIVATE_KEY_BLOCK_PATTERN})", re.S)
_TOKEN_PATTERN = re.compile(rf"(?<![\w-])(?P<value>{'|'.join(TOKEN_FORMATS.values())})")
#: Each matches syntax that accepts a secret. The value may be a placeholder such as `$TOKEN`.
_SECRET_CONTEXT_PATTERNS = (
    re.compile(r"://[^\s:/@]{0,100}+:(?P<value>[^\s/]{1,200})@"),
    re.compile(
        r"(?:authorization[\"']?:[ \t\"']{0,4}(?:(?:bearer|basic|token) )?|\bcookie: (?=\S{1,80}=))"
        r"(?P<value>(?:; |[^\s\"'`])++)",
        re.I,
    ),
    re.compile(
        rf"{SECRET_NAME_PATTERN}(?:\\?[\"'])?[ \t]{{0,4}}+(?:=>|:=|=(?!=)|:)[ \t]{{0,4}}+"
        rf"{_VALUE_PATTERN}",
        re.I,
    ),
    re.compile(r"(?:\bcurl\b[^\n]{0,200}? (?:-u|--user)[ =]?[^\s:]{1,100}+:)" + _VALUE_PATTERN),
    re.compile(r"(?:\b(?:mysql\w{0,5}|mariadb)\b[^\n]{0,200}? -p|\bsshpass -p ?)" + _VALUE_PATTERN),
)
#: A secret's name in a sentence. The value counts only if it is not an ordinary word.
_PROSE_PATTERN = re.compile(
    rf"(?:{SECRET_NAME_PATTERN}|\bbearer)(?:(?: [\w'.-]{{1,30}}+){{0,4}}? (?:is|was|to|be):?)? "
    rf"(?={_VALUE_PATTERN})",
    re.I,
)
_PLACEHOLDER_PATTERN = re.compile(rf"{REFERENCE_VALUE_PATTERN}|\[secret|\[secret removed\]")
_NON_WORD_PATTERN = re.compile(r"[A-Za-z].{0,40}\d|\d.{0,40}[A-Za-z]|\d{4}|\w[!@#$%^&*+]+\w")
_BASE64_RUN_PATTERN = re.compile(r"[A-Za-z0-9+/_=-]{24,}+")
_SECRET_VARIABLE_PATTERN = re.compile(
    r"(?:KEY|TOKEN|SECRET|PASSWORD|PASSWD|PASS|CREDENTIALS?)(?:_|$)"
)
_MIN_KNOWN_SECRET_LENGTH = 6
#: Words that describe a password in "the password is …", and so are not the password.
_PASSWORD_ADJECTIVE_PATTERN = re.compile(
    r"\w+(?:ed|ing|ive|ble|al|ory|ary|ent|ect|id|ure|ate)|wrong|right|empty|blank|weak|strong|short"
    r"|long|secret|public|unknown|unset|hidden|fine|good|safe|gone|here|there|random|shown|given",
    re.I,
)
_REVISION_CONTEXT_PATTERN = re.compile(
    r"@\Z|\b(?:commit|sha\d*|rev(?:ision|ert)?|hash|digest|checkout|cherry-pick|pin(?:ned)?)\b",
    re.I,
)


class SecretFilter:
    """Redacts secrets, and records each value so that its other occurrences are redacted too."""

    def __init__(self) -> None:
        self._known_secrets = {
            value
            for name, value in os.environ.items()
            if _SECRET_VARIABLE_PATTERN.search(name.upper()) and _is_distinctive_value(value)
        }

    def redact_secrets(self, text: str) -> str:
        """Return `text` with each detected or known secret replaced by `REDACTION_MARKER`."""
        text = _TOKEN_PATTERN.sub(
            self._redact_token, _PRIVATE_KEY_PATTERN.sub(self._redact_match, text)
        )
        for pattern in _SECRET_CONTEXT_PATTERNS:
            text = pattern.sub(self._redact_literal_value, text)
        for match in list(_PROSE_PATTERN.finditer(text))[:100]:
            if _is_secret_in_prose(match):
                self._known_secrets.add(_strip_delimiters(match["value"]))
        text = self.redact_known_secrets(text)
        return _BASE64_RUN_PATTERN.sub(_redact_random_text, text)

    def redact_known_secrets(self, text: str) -> str:
        """Redact from `text` only the values detected earlier or read from the environment."""
        for value in sorted(self._known_secrets, key=len, reverse=True):
            text = text.replace(value, REDACTION_MARKER)
        return text

    def contains_secret(self, text: str) -> bool:
        return REDACTION_MARKER in self.redact_secrets(text)

    def _redact_match(self, match: re.Match[str]) -> str:
        """Return `match` with its `value` group redacted, and record the value if distinctive."""
        if (
            _is_distinctive_value(value := _strip_delimiters(match["value"]))
            and len(self._known_secrets) < 500
        ):
            self._known_secrets.add(value)
        start, end = match.span("value")
        return (
            match.string[match.start() : start] + REDACTION_MARKER + match.string[end : match.end()]
        )

    def _redact_token(self, match: re.Match[str]) -> str:
        """Redact `match` unless it is lower-case words, such as `sk-learn-style-estimators`."""
        return self._redact_match(match) if re.search(r"[A-Z0-9]", match[0]) else match[0]

    def _redact_literal_value(self, match: re.Match[str]) -> str:
        value = _strip_delimiters(match["value"])
        return (
            match[0]
            if not value or _PLACEHOLDER_PATTERN.fullmatch(value)
            else self._redact_match(match)
        )


def _strip_delimiters(value: str) -> str:
    return value.rstrip(".,;)").strip("\\\"'`")


def _is_distinctive_value(value: str) -> bool:
    """Return whether `value` is distinctive enough to redact at every occurrence.

    A password that is a common word would also match unrelated text.
    """
    if len(value) < _MIN_KNOWN_SECRET_LENGTH or os.path.isabs(value):
        return False
    return bool(_NON_WORD_PATTERN.search(value[:200])) or len(value) >= 16


def _redact_random_text(match: re.Match[str]) -> str:
    """Return `REDACTION_MARKER` if `match` is random text, else the text unchanged.

    A hash is kept if the preceding words identify it as a commit or digest.
    """
    if re.fullmatch(r"[0-9a-f]{40}|[0-9a-f]{64}", match[0]):
        context = match.string[max(0, match.start() - 60) : match.start()].rpartition("\n")[2]
        if _REVISION_CONTEXT_PATTERN.search(context) and not re.search(
            SECRET_NAME_PATTERN, context, re.I
        ):
            return match[0]
    return REDACTION_MARKER if is_random_text(match[0]) else match[0]


def _is_secret_in_prose(match: re.Match[str]) -> bool:
    """Return whether the value in `match`, from `_PROSE_PATTERN`, is likely to be a secret."""
    prefix, raw_value = match[0], match["value"]
    value = _strip_delimiters(raw_value)
    if len(value) < 4 or _PLACEHOLDER_PATTERN.fullmatch(value) or REDACTION_MARKER in raw_value:
        return False
    is_password_statement = prefix.lower().startswith("pass") and prefix.rstrip(": ").endswith(
        (" is", " was")
    )
    next_character = match.string[match.end("value") : match.end("value") + 1]
    ends_clause = raw_value[-1] in ".,;" or next_character in ("", "\n", "\r")
    is_password_like = (
        raw_value[0] in "\"'`"
        or len(value) >= 14
        or (ends_clause and not _PASSWORD_ADJECTIVE_PATTERN.fullmatch(value))
    )
    return (
        bool(_NON_WORD_PATTERN.search(value[:200]))
        or (is_password_statement and is_password_like)
        or prefix.endswith(": ")
    )

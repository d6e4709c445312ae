"""Formats of credentials in text. Patterns are compiled on first use and run in linear time."""

import re
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from itertools import pairwise
from typing import Any, NamedTuple
lazy import base64

lazy import re2

#: Each issuer's format, in the syntax that `re` and RE2 share. A token starts at a word boundary.
TOKEN_FORMATS = {
    "a skillsd registry token": r"skillsd_[\w-]{24,}",
    "an AWS access key": r"(?:AKIA|ASIA)[A-Z0-9]{16}",
    "a Google key or token": r"(?:AIza|ya29\.)[\w.-]{30,}|GOCSPX-[\w-]{20,}",
    "a GitHub token": r"(?:gh[pousr]|github_pat)_\w{20,}",
    "a GitLab token": r"gl(?:pat|ptt|rt|dt)-[\w-]{16,}",
    "an npm token": r"npm_\w{20,}",
    "a PyPI token": r"pypi-[\w-]{16,}",
    "a Docker Hub token": r"dckr_pat_[\w-]{20,}",
    "a model provider's key": r"(?:sk|xai|pplx|nvapi)-[\w-]{16,}|(?:hf|gsk|r8)_\w{20,}",
    "a Stripe key": r"[sr]k_[\w-]{16,}|whsec_\w{20,}",
    "a Slack token": r"(?:xox[a-z]|xapp)-[\w-]{16,}",
    "a webhook URL": r"(?:hooks\.slack\.com/services|discord\.com/api/webhooks)/[\w/-]{20,}",
    "a SendGrid key": r"SG\.[\w.-]{30,}",
    "an age identity": r"AGE-SECRET-KEY-1[A-Z0-9]{50,}",
    "a service's API token": r"(?:shpat|dop_v1|lin_api|ntn|sbp|glsa)_\w{20,}|hvs\.[\w-]{24,}",
    "a JSON Web Token": r"eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*",
}
#: The end of the name of a variable or field whose value is a secret. Match it in any letter case.
SECRET_NAME_PATTERN = (
    r"(?:pass(?:word|wd|phrase|code)|_(?:pass|pwd|pin)|;pwd|secret|token|credentials?"
    r"|(?:api|access|private|secret|signing|encryption|license|account|master|auth)[ _-]?key|_key)"
)
#: A value that refers to a secret or marks its position, such as `$TOKEN` or `<token>`.
REFERENCE_VALUE_PATTERN = (
    r"\$\{\{.*|\$\(.*|\$\{?[A-Z_][A-Z0-9_]*\}?|<[^>]*>?|\{\{?[^\d]*|%\w+%|\*+|\.{3}|…"
    r"|(?:os\.|process\.env|env\.|getenv).*|(?i:true|false|none|null|str|string)"
)

# The header alone is common in documentation, so the pattern requires the start of the body.
_PRIVATE_KEY_PATTERN = (
    rb"PRIVATE KEY(?: BLOCK)?-----(?:\s|\\[rn]){1,40}(?:[\w-]{1,20}: [^\n]{0,80}\s{1,4}){0,3}"
    rb"[A-Za-z0-9+/]{60}|PuTTY-User-Key-File-\d: \S+\s+Encryption:"
)
#: A complete PEM block, or the rest of the text if it is truncated. For redaction, with Python's
#: `re`.
PRIVATE_KEY_BLOCK_PATTERN = (
    r"-----BEGIN[A-Z ]{0,30}PRIVATE KEY[A-Z ]{0,10}-----.*?(?:-----END[A-Z ]{0,50}-----|\Z)"
)
ASSIGNMENT_OPERATOR_PATTERN = r"""\\?["']?[ \t]*(?:=>|:=|=|:)[ \t]*\\?["'`]?"""
#: The source code syntax between a name and a string literal that is its value or default.
_STRING_ASSIGNMENT_PATTERN = (
    r"""(?:\\?["'][ \t]*,\s*(?:default[ \t]*=)?"""  # getenv("NAME", "value")
    r"|(?::[ \t]*[\w.&|?<>\[\] ]+| string|\[\d*\])[ \t]*="  # NAME: str = "value"
    r"""|\\?["']?[\])]*[ \t]*(?:=>|<-|:|(?::|\|\||\?\??)?=|\|\||\?\?| or| ))"""
    r"""(?:\s*\(?\s*|[ \t]*[\w.:]+\((?:default=)?)[bru@]?\\?["'`]"""  # SecretStr("value")
)
#: The syntax before an unquoted value: `${NAME:-value}`, `NAME ?= value` and `<name>value`.
_BARE_ASSIGNMENT_PATTERN = r"(?::-|[ \t]*\?=[ \t]*|>)"
_EXAMPLE_MARKER_PATTERN = (
    r"abcde|ABCDE|12345|xxxx|XXXX|0000|[Ee]xample|EXAMPLE|[Yy]our|YOUR|[Hh]ere|HERE|REDACTED"
)
_EXAMPLE_PASSWORD_PATTERN = (
    r"(?i)(?:[a-z]+[_-]|my|your|db|dev|test|app|user|root|new|secret|super|secure|strong)*?"
    r"(?:pass(?:word|wd|phrase)?|pwd|secret|token|pat|key)(?:[_-]here)?"
    r"|change[_-]?(?:me|it|this)|example|redacted|placeholder|x{3,}|\[.*\]|[$#]?\{.*|\$[a-z_:]+"
    r"|%(?:\(\w+\))?[sv]|(?-i:[A-Z]+(?:_[A-Z]+)+)"
)
_EXAMPLE_LOGINS = ("scott:tiger", "foo:bar", "Aladdin:open sesame")
#: An example, a URL, a path, an ARN, a hash, ciphertext, an interpolation or a regular expression.
_NON_PASSWORD_PATTERN = (
    rf"{_EXAMPLE_MARKER_PATTERN}|(?i:p[a@][s$5]{{2}}|s[e3]cr[e3]t|test)|://|^(?:[.~]*/|arn:|ENC[\[(]|0x|eyJ)"
    r"|^\$\w+\$|\{[\w.]+\}|a-z|A-Z|0-9|\.\.\.|[^!-~]"
)
_LOOPBACK_HOST_PATTERN = r"(?i)(?:[\w.-]+\.)?localhost|127(?:\.\d+){3}|0\.0\.0\.0|\[::1\]"
#: A password may contain a slash, unless the text before the slash can be a port.
URL_USERINFO_PATTERN = r'://([^\s/:?#"]*)(:[^\s/"]*|:(?!\d*/|[$<{%])[^\s"@:]{1,256})?@'
_REDACTED = "***"
#: Values are truncated to this length before a backtracking pattern reads them.
_MAX_VALUE_LENGTH = 200


class CredentialMatch(NamedTuple):
    offset: int
    #: The kind of credential, with its article, for a message that must not quote the value.
    description: str


def redact_url_passwords(text: str) -> str:
    """Replace the password or token in the userinfo of each URL in `text` with `***`."""

    def redact_userinfo(match: re.Match[str]) -> str:
        user, password = match.groups()
        is_http = text.endswith(("http", "https", "HTTP", "HTTPS"), 0, match.start())
        # Over HTTP, git hosts also accept a token as the user name.
        if is_http and (password in (None, ":", ":x-oauth-basic") or len(user) >= 32):
            return f"://{_REDACTED}@"
        return f"://{user}:{_REDACTED}@" if password else match[0]

    return re.sub(URL_USERINFO_PATTERN, redact_userinfo, text)


def is_random_text(text: str) -> bool:
    """Return whether `text` is long hexadecimal, or switches character class as base64 does."""
    if re.search(r"[0-9a-fA-F]{32}", text):
        return True
    return _has_frequent_class_changes(text, minimum_length=20)


def _has_frequent_class_changes(text: str, minimum_length: int) -> bool:
    """Return whether `text` often alternates between digits, upper case and lower case.

    Text with fewer than `minimum_length` alphanumeric characters does not qualify.
    """
    classes = [(char.isdigit(), char.isupper()) for char in text[:400] if char.isalnum()]
    switch_count = sum(left != right for left, right in pairwise(classes))
    return len(classes) >= minimum_length and switch_count >= 0.42 * len(classes)


def is_generated_key(value: str) -> bool:
    """Return whether `value` is random, and is neither a placeholder nor a public identifier."""
    if value.startswith(("0x", "pk_", "eyJ")) or re.search(_EXAMPLE_MARKER_PATTERN, value):
        return (
            False  # an address on a blockchain, a publishable key, or a JWT judged to be a sample
        )
    # By chance, or in one letter case, a key may switch class as rarely as an identifier does.
    return is_random_text(value) or any(
        len(re.findall(r"\d+", word)) >= 3 or _has_few_vowels(word)
        for word in re.findall(r"[A-Za-z0-9]{20,}", value)
    )


def _has_few_vowels(text: str) -> bool:
    """Return whether `text` has at least 8 distinct letters, and under 22% are vowels."""
    letters = re.findall(r"[a-z]", text[:_MAX_VALUE_LENGTH].lower())
    return len(set(letters)) >= 8 and sum(map("aeiou".__contains__, letters)) < 0.22 * len(letters)


def _is_generated_password(value: str) -> bool:
    """Return whether `value`, which may have punctuation, is a random password."""
    value = value[:_MAX_VALUE_LENGTH]
    if len(value) < 12 or is_secret_reference(value) or re.search(_NON_PASSWORD_PATTERN, value):
        return False
    if not (re.search(r"[A-Za-z]", value) and re.search(r"[\d!#%&*@^]", value)):
        return False
    has_many_numbers = len(re.findall(r"\d+", value)) >= 5
    return has_many_numbers or _has_frequent_class_changes(value, 8) or _has_few_vowels(value)


def convert_utf16(data: bytes) -> bytes:
    """Return `data` as UTF-8 if it has a UTF-16 byte order mark, as Windows PowerShell writes."""
    is_utf16 = data.startswith((BOM_UTF16_LE, BOM_UTF16_BE))
    return data.decode("utf-16", errors="replace").encode() if is_utf16 else data


def contains_private_key(data: bytes) -> bool:
    return re.search(_PRIVATE_KEY_PATTERN, data) is not None


def find_credential(data: bytes) -> CredentialMatch | None:
    """Return a token or password in `data` that is not a documentation placeholder, if any."""
    for pattern, describe_match in _DETECTORS:
        for match in compile_pattern(pattern).finditer(data):
            groups = [(group or b"").decode("latin-1") for group in match.groups()]
            if description := describe_match(*groups):
                return CredentialMatch(match.start(), description)
    return None


@cache
def compile_pattern(pattern: str) -> Any:
    """Return `pattern` compiled by RE2, for matching bytes in any encoding."""
    options = re2.Options()
    options.encoding = re2.Options.Encoding.LATIN1
    return re2.compile(pattern.encode(), options)


def is_secret_reference(value: str) -> bool:
    """Return whether `value` is empty or refers to a secret that is stored elsewhere."""
    pattern = rf"{REFERENCE_VALUE_PATTERN}|\$\{{.*|(?:var|local|data)\..*|[\[{{]|(?i:your[_-].*)"
    return not value or re.fullmatch(pattern, value[:_MAX_VALUE_LENGTH]) is not None


def is_placeholder_value(value: str) -> bool:
    """Return whether `value` is a reference, or an example such as `changeme`."""
    return (
        is_secret_reference(value)
        or re.fullmatch(_EXAMPLE_PASSWORD_PATTERN, value[:40]) is not None
    )


def _describe_token(token: str) -> str | None:
    """Return the description of the format of `token`, or None if it is an example."""
    description = next(name for name, pattern in TOKEN_FORMATS.items() if re.match(pattern, token))
    if token.startswith("eyJ"):
        _, payload, signature = token.split(".")
        # The samples on jwt.io have the subject "1234567890".
        is_sample = payload.startswith("eyJzdWIiOiIxMjM0NTY3ODkw")
        is_real = not is_sample and len(signature) >= 20
        return (
            description if is_real and not re.search(_EXAMPLE_MARKER_PATTERN, signature) else None
        )
    # An identifier such as `npm_config_registry_url` consists of short words in one letter case.
    words = re.findall(r"[A-Za-z0-9]{8,}", token)
    is_real = any(not (word.isalpha() and word.islower()) for word in words) and (
        is_random_text(token) or any(len(word) >= 16 for word in words)
    )
    return description if is_real and not re.search(_EXAMPLE_MARKER_PATTERN, token) else None


def _is_example_password(password: str, host: str) -> bool:
    if is_placeholder_value(password):
        return True
    # Local development uses simple passwords. A generated one may be in use elsewhere too.
    is_simple = re.fullmatch(r"[A-Za-z_-]*\d{0,6}", password)
    return bool(is_simple and re.fullmatch(_LOOPBACK_HOST_PATTERN, host[:_MAX_VALUE_LENGTH]))


def _describe_url_login(user: str, password: str, host: str) -> str | None:
    if f"{user}:{password}" in _EXAMPLE_LOGINS:
        return None
    # `postgres:postgres@db` is the usual login of a container.
    if (password == user and "." not in host) or _is_example_password(password, host):
        return None
    return "a password in a URL"


def _describe_login_with_slash(scheme: str, user: str, password: str, host: str) -> str | None:
    """Return the description of a URL login whose `password` contains a slash, or None.

    Unlike in `_describe_url_login`, `user:password` may instead be a host, a port and a path.
    """
    port = password.partition("/")[0]
    is_port = re.fullmatch(r"(?i)[\d.]*|\w*port|latest|[$<{%*\[].*", port[:_MAX_VALUE_LENGTH])
    if is_port and (scheme.startswith(("http", "ws")) or not _is_generated_password(password)):
        return None
    return _describe_url_login(user, password, host)


def _describe_authorization(scheme: str, value: str) -> str | None:
    if scheme.lower() == "basic":
        with suppress(ValueError):
            login = base64.b64decode(f"{value}==").decode()
            user, separator, password = login.partition(":")
            if separator and login.isprintable():
                # Some services take an API key as the user name.
                is_real = _describe_url_login(user, password, "") or is_generated_key(user)
                return "a login in an Authorization header" if is_real else None
    return _describe_assigned_value(value)


def _describe_password_parameter(host: str, password: str) -> str | None:
    return None if _is_example_password(password, host) else "a password in a connection string"


def _describe_assigned_value(value: str) -> str | None:
    return "a secret assigned to a variable or header" if is_generated_key(value) else None


def _describe_assigned_password(value: str) -> str | None:
    return "a password assigned to a variable" if _is_generated_password(value) else None


_KEY_VALUE_PATTERN = r"([\w+/=-]{20,})"
_PASSWORD_NAME_PATTERN = r"(?:pass(?:word|wd|phrase)|_pass|_pwd|secret(?:_?key)?)"
_AUTHORIZATION_PATTERN = r"""authorization\\?["']?\]?[ \t]*(?:=>|[:=,])[ \t]*\\?["'`]?"""
_HOST_PATTERN = r"(\[[0-9a-fA-F:]+\]|[\w.-]*)"
#: Each RE2 pattern, and a function of its groups that returns None for a placeholder.
_DETECTORS: tuple[tuple[str, Callable[..., str | None]], ...] = (
    (rf"\b({'|'.join(TOKEN_FORMATS.values())})", _describe_token),
    (rf"""\w://([^\s/:"'`]*):([^\s/"'`\x00-\x1f]+)@{_HOST_PATTERN}""", _describe_url_login),
    (
        rf"""(?i)(?:\w://|\b(?:server|host|data source)=(?:tcp:)?){_HOST_PATTERN}"""
        r"""(?:[^\s"'`]|; | id=)*?"""
        r"""[?&;] ?(?:password|pwd)=([^\s&;"'`]+)""",
        _describe_password_parameter,
    ),
    (
        rf"""(\w+)://([\w.%+-]*):([^\s/"'`@\x00-\x1f]*/[^\s"'`@\x00-\x1f]*)@{_HOST_PATTERN}""",
        _describe_login_with_slash,
    ),
    (rf"(?i){_AUTHORIZATION_PATTERN}(?:([a-z-]+) )?([\w+/=-]{{8,}})", _describe_authorization),
    (
        rf"(?i)(?:{SECRET_NAME_PATTERN}(?:{ASSIGNMENT_OPERATOR_PATTERN}|{_BARE_ASSIGNMENT_PATTERN})"
        r"|\bbearer |[?&]key="
        rf"|(?:--|\bENV )[\w-]*{SECRET_NAME_PATTERN} ){_KEY_VALUE_PATTERN}",
        _describe_assigned_value,
    ),
    (
        rf"(?i){SECRET_NAME_PATTERN}{_STRING_ASSIGNMENT_PATTERN}{_KEY_VALUE_PATTERN}",
        _describe_assigned_value,
    ),
    (
        rf"""(?i){_PASSWORD_NAME_PATTERN}{_STRING_ASSIGNMENT_PATTERN}([^\s"'`]+?)\\?["'`]""",
        _describe_assigned_password,
    ),
    (
        # An unquoted value has none of the punctuation of an expression.
        rf"""(?i)(?:{_PASSWORD_NAME_PATTERN}[ \t]*[:=][ \t]*|\s(?:-u|--user) ["']?[\w.@-]+:)"""
        r"""([\w!#$%&*+/=?@^~-]+)(?:[\s"'`]|$)""",
        _describe_assigned_password,
    ),
)

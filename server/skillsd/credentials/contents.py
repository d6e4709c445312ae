"""Content checks for whether a file with an ambiguous name contains credentials.

The more a name suggests secrets, the broader the check that `files` selects for it. Every pattern
runs in linear time.
"""

import re

from skillsd.credentials.formats import (
    ASSIGNMENT_OPERATOR_PATTERN,
    SECRET_NAME_PATTERN,
    URL_USERINFO_PATTERN,
    compile_pattern,
    contains_private_key,
    find_credential,
    is_generated_key,
    is_placeholder_value,
    is_secret_reference,
)

#: The end of the name of a value that is random but public.
_IDENTIFIER_NAME_PATTERN = (
    r"(?i)(?:id|sha\d*|hash|commit|rev|ref|digest|checksum|public_?key|path)\Z"
)
_PLACEHOLDER_PATTERN = (
    r"(?i)(?:replace|fill|set|insert)[ _-]?(?:me|in|this|with).*|todo|tbd|dummy|unused|ollama"
    r"|your .*|not[ _-]?(?:needed|set|used)|[a-z_-]*(?:x{4,}|\.{3}|[_-]here)"
    r"|(?:op|vault|ref\+\w+):.*"
)
#: A template expression or variable. One that is not closed ends with its line.
_INTERPOLATION_PATTERN = (
    r"\{\{.*?(?:\}\}|$)|\{%.*?(?:%\}|$)|<%.*?(?:%>|$)|\$\{[^}\n]*\}?|\$\([^)\n]*\)?"
)
#: The parts of JSON, YAML, TOML, INI and XML that are not values.
_DATA_SYNTAX_PATTERN = (
    r"(?:^|[ \t])(?:#|//|;).*"  # a comment
    r"|^\[+[\w. -]+\]+|^---"  # a section or document header
    r"""|<[^<>\n"']*+>|<[?!].*"""  # a tag without attributes, or a placeholder
    r"| ![A-Za-z_]++ [\w./-]++$"  # a YAML tag that names a value, such as `!env NAME`
    r"|^[ \t]++[\w+/]++=++$(?P<base64>)"  # not a key, despite its padding
    r"""|(?:^|(?<=[{,]))[ \t-]*+(?:"[^"\n]*+"|'[^'\n]*+'|[\w./-]*+)[ \t]*+(?:=|:(?!//))"""  # a key
)
#: The `data` or `stringData` mapping of a Kubernetes Secret: its line, and those indented below.
_SECRET_DATA_PATTERN = r"(?m)^(?:data|stringData):(.*+(?:\n(?![A-Za-z-]).*+)*+)"


def contains_formatted_secret(data: bytes) -> bool:
    """Return whether `data` has a private key, or a token or password that `push` rejects."""
    return contains_private_key(data) or find_credential(data) is not None


def contains_generated_value(data: bytes) -> bool:
    """Return whether `data` assigns a random value to a name other than an ID, hash or path."""
    pattern = compile_pattern(rf"(\w+){ASSIGNMENT_OPERATOR_PATTERN}([\w+=-][\w+/=-]{{19,}})")
    assignments = ((match[1].decode(), match[2].decode()) for match in pattern.finditer(data))
    return any(
        re.search(r"\d", value)
        and is_generated_key(value)
        and not re.search(_IDENTIFIER_NAME_PATTERN, name)
        for name, value in assignments
    )


def contains_secret_setting(data: bytes) -> bool:
    """Return whether `data` has a field such as `"DB_PASSWORD"` with a literal one-word string."""
    pattern = compile_pattern(
        rf"""(?i){SECRET_NAME_PATTERN}["']?[ \t]*[:=][ \t]*["']([^\s"',]+)["']"""
    )
    values = (match[1].decode("latin-1") for match in pattern.finditer(data))
    return any(
        not _is_non_secret_value(value) and not value.startswith(("/", "~")) for value in values
    )


def contains_configured_secret(data: bytes) -> bool:
    """Return whether `data` has a private key, a token, or any literal value for a secret.

    This is too broad for ordinary files. It is meant for a file with a credential name.
    """
    if re.search(rb"PRIVATE KEY(?: BLOCK)?-----", data) or find_credential(data):
        return True
    logins = re.finditer(URL_USERINFO_PATTERN, data.decode("latin-1"))
    if any(login[2] and not is_secret_reference(login[2][1:]) for login in logins):
        return True
    name_pattern = (
        rf"""(?:{SECRET_NAME_PATTERN}|(?:^[ \t]*|["'])key|\bpass|_auth|authorization|_key_base)"""
    )
    next_line_pattern = r"""["']?:[ \t\r]*\n[ \t]+["']?([^\s"']*[^\s"':])["']?[ \t\r]*$"""
    same_line_pattern = (
        rf"""(?:{ASSIGNMENT_OPERATOR_PATTERN}|>)(?:(?:bearer|basic) )?([^\s"'`,]*)"""
    )
    # git's `signingkey` identifies a public key.
    pattern = compile_pattern(
        rf"(?im)\tsigningkey =|{name_pattern}(?:{next_line_pattern}|{same_line_pattern})"
    )
    values = (match[1] or match[2] for match in pattern.finditer(data))
    return not all(
        _is_secret_reference_or_marker(value.decode("latin-1")) for value in values if value
    )


def contains_literal_value(data: bytes) -> bool:
    """Return whether a data file has any value that is not a placeholder or a reference.

    In a Kubernetes manifest only a Secret's data counts. Templates must be read too, so this
    removes syntax instead of parsing it; what it does not recognize counts as a value.
    """
    text = data.decode("latin-1").replace("\r\n", "\n")
    if re.search(r"(?m)^apiVersion:", text) and re.search(r"(?m)^kind:", text):
        documents = re.split(r"(?m)^---", text)
        secrets = (part for part in documents if re.search(r"""(?m)^kind: *["']?Secret\b""", part))
        text = "\n".join(
            block for part in secrets for block in re.findall(_SECRET_DATA_PATTERN, part)
        )
        if contains_formatted_secret(data):
            return True
    elif contains_configured_secret(data):
        return True
    text = (
        compile_pattern(f"(?m){_INTERPOLATION_PATTERN}")
        .sub(b"", text.encode("latin-1"))
        .decode("latin-1")
    )
    text = re.sub(
        f"(?m){_DATA_SYNTAX_PATTERN}", lambda match: match[0] if match.lastgroup else "\n", text
    )
    values = {value.strip(" \t-|>~") for value in re.split(r"""[\n,"'{}\[\]]""", text)}
    return not all(map(_is_non_secret_value, values))


def is_opaque_value(data: bytes) -> bool:
    """Return whether `data` is one word, wrapped base64, or bytes that are not UTF-8."""
    if data.startswith(b"#!"):
        return False
    pattern = rb"[^\s{}\[\]]{4,}|(?:[\w+/=-]{16,}+\r?\n)++[\w+/=-]*+"
    return bool(re.fullmatch(pattern, data.strip())) or "\ufffd" in data.decode(errors="replace")


def _is_secret_reference_or_marker(value: str) -> bool:
    is_tag = re.fullmatch(r"(?i)!(?:env|ref|secret|include)", value)
    return is_secret_reference(value) or bool(
        is_tag or re.fullmatch(_PLACEHOLDER_PATTERN, value[:200])
    )


def _is_non_secret_value(value: str) -> bool:
    return _is_secret_reference_or_marker(value) or is_placeholder_value(value)

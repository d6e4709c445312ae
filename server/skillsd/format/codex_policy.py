"""Parser for the invocation policy in a skill's `agents/openai.yaml`, which Codex defines."""

import re

# Matched as text, so that a syntax error elsewhere in the file does not drop the restriction.
_POLICY_PATTERN = re.compile(
    rb"""(?:^[ \t]*+|[{,][ \t]*+)["']?(?:policy\.)?allow[_-]?implicit[_-]?invocation["']?"""
    rb"""[ \t]*+:\s*+["']?(\w*+)""",
    re.I | re.M,
)


def is_implicit_invocation_forbidden(data: bytes) -> bool:
    """Return whether `allow_implicit_invocation` is present with any value other than true."""
    uncommented = re.sub(rb"(?<!\S)#.*", b"", data.replace(b"\0", b"").replace(b"\r", b"\n"))
    return any(
        value.lower() not in (b"true", b"yes") for value in _POLICY_PATTERN.findall(uncommented)
    )

"""Recovers the restrictions in a settings file that cannot be parsed.

If more than comments and trailing commas are wrong, the text is read as flat `key: value` pairs,
because its nesting is unreliable.
"""

import re
from collections.abc import Iterator
from contextlib import suppress

from skillsd.system.files import read_bytes
from skillsd.system.json_store import JsonObject, parse_jsonc_object

_SIZE_LIMIT = 1 << 20
_TOKEN_PATTERN = re.compile(
    r"""["“”](?P<string>(?:\\.|[^"“”\\\n])*+)["“”]?|'(?P<single>[^'\n]*+)'"""
    r"|(?P<word>[\w@.-]++)|(?P<mark>[:=\[\]{}])|(?://|\#)[^\n]*+"
)
_RESTRICTING_OVERRIDES = ("off", "user-invocable-only", "name-only")


def recover_restrictions(path: str) -> Iterator[JsonObject]:
    """Yield settings objects that together contain the restrictions in the file `path`."""
    try:
        data = read_bytes(path, _SIZE_LIMIT)
    except OSError:
        yield {"permissions": {"ask": ["Skill"]}}
        return
    with suppress(ValueError, RecursionError):
        if isinstance(values := parse_jsonc_object(data), dict):
            yield values
            return
    text = data.replace(b"\0", b"").decode(errors="replace")
    # As text, `hooks` gives an unusable guard for each event that it names, so those calls
    # require approval.
    if events := re.findall(r"(?i)pre_?tool_?use|preskill\w+|userprompt\w+", text):
        yield {"hooks": " ".join(set(events))}
    for key, value in parse_pairs(data):
        folded = value.lower() if isinstance(value, str) else None
        if folded in _RESTRICTING_OVERRIDES:
            yield {"skillOverrides": {key: folded}}
        elif folded == "false" and "@" in key:
            yield {"enabledPlugins": {key: False}}
        elif key != "hooks":
            yield {key: value}


def recover_disabled_skills(path: str) -> list[str]:
    """Return the plugin skill names in the lists of a skillsd TOML file."""
    try:
        pairs = parse_pairs(read_bytes(path, _SIZE_LIMIT))
    except OSError:
        return []
    return [name for _, names in pairs if isinstance(names, list) for name in names if ":" in name]


def parse_pairs(data: bytes) -> list[tuple[str, str | list[str]]]:
    """Return `(key, value)` for each scalar or list of scalars in the malformed JSON or TOML."""
    text = data.replace(b"\0", b"").decode(errors="replace")
    tokens = [
        (match.lastgroup == "mark", re.sub(r'\\(["\\/])', r"\1", match[match.lastgroup]))
        for match in _TOKEN_PATTERN.finditer(text)
        if match.lastgroup
    ]
    pairs: list[tuple[str, str | list[str]]] = []
    open_list: list[str] | None = None
    key = None
    for index, (is_mark, token) in enumerate(tokens):
        if not is_mark and tokens[index + 1 : index + 2] in ([(True, ":")], [(True, "=")]):
            key, open_list = token, None
        elif is_mark and token == "[" and key:
            open_list = []
            pairs.append((key, open_list))
            key = None
        elif is_mark and token not in ":=":
            key = open_list = None
        elif not is_mark and open_list is not None:
            open_list.append(token)
        elif not is_mark and key:
            pairs.append((key, token))
            key = None
    return pairs

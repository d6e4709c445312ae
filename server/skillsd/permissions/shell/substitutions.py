"""Rewrites simple command substitutions so that the gate can check each of their commands."""

import re
from collections.abc import Iterator

from tree_sitter import Node

from skillsd.permissions.shell.grammar import parse_syntax_tree
from skillsd.permissions.shell.parser import Script

# Replaces each substitution, because its output is known only at run time.
_OUTPUT_REFERENCE = "${skillsd_output}"
_NESTING_LIMIT = 4
_SOURCE_LENGTH_LIMIT = 2000
# Without these characters, bash and the grammar agree on where a substitution ends.
_SIMPLE_SUBSTITUTION_PATTERN = re.compile(rb"\$\(([^()\\`#<\n]++)\)")


def flatten_substitutions(script: Script) -> Script | None:
    """Return `script` with each `$(...)` replaced by a variable, and its commands appended.

    Return None if an opaque construct remains. The result is for analysis and must not be run.
    """
    data, inner_sources = script.source.encode(errors="replace"), list[str]()
    if b"$(" not in data or len(data) > _SOURCE_LENGTH_LIMIT:
        return None
    for _ in range(_NESTING_LIMIT):
        if (root := parse_syntax_tree(data)) is None or root.has_error:
            return None
        for match in reversed(list(_iter_simple_substitutions(root, data))):
            inner_sources.append(match[1].decode())
            data = data[: match.start()] + _OUTPUT_REFERENCE.encode() + data[match.end() :]
    sources = [data.decode(), *inner_sources]
    if any(Script(source, script.values).opaque_construct for source in sources):
        return None
    flat_script = Script("\n\n".join(sources), script.values)
    return None if flat_script.opaque_construct else flat_script


def _iter_simple_substitutions(root: Node, data: bytes) -> Iterator[re.Match[bytes]]:
    """Yield a match in `data` for each innermost substitution, in source order."""
    stack = [root]
    while stack:
        node = stack.pop()
        if node.type == "command_substitution" and (
            match := _SIMPLE_SUBSTITUTION_PATTERN.fullmatch(data, node.start_byte, node.end_byte)
        ):
            yield match
        else:
            stack += reversed(node.named_children)

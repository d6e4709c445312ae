"""Parses bash with tree-sitter, within size limits that bound the parse time."""

import tree_sitter
import tree_sitter_bash
from tree_sitter import Node

_SIZE_LIMIT = 64 << 10
# The parser's time grows with the square of a pipeline's length.
_PIPE_LIMIT = 512
LIMITS_DESCRIPTION = f"64 KiB or {_PIPE_LIMIT} `|` characters"
_BASH_LANGUAGE = tree_sitter.Language(tree_sitter_bash.language())


def parse_syntax_tree(source: bytes) -> Node | None:
    """Return the root node of `source`, or None if it exceeds the size or pipe limit."""
    if len(source) > _SIZE_LIMIT or source.count(b"|") > _PIPE_LIMIT:
        return None
    return tree_sitter.Parser(_BASH_LANGUAGE).parse(source).root_node

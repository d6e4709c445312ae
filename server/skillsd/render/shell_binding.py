"""Binds arguments to a shell command as data.

Each placeholder becomes a reference to a read-only shell variable, quoted for its context. No value
is ever part of the command's source, so even a misclassified context cannot execute one.
"""

import re
import shlex
from typing import Literal, NamedTuple

from tree_sitter import Node

from skillsd.errors import ErrorCode, SkillsdError
from skillsd.format.body import Command, Placeholder
from skillsd.permissions.shell.grammar import LIMITS_DESCRIPTION, parse_syntax_tree
from skillsd.permissions.shell.parser import Script
from skillsd.permissions.shell.words import BoundValue
from skillsd.render.substitution import PlaceholderValues

_QuotingContext = Literal["bare", "double", "single", "ansi", "heredoc", "number"]
_CONTEXT_BY_NODE_TYPE: dict[str, _QuotingContext] = {
    "string": "double",
    "raw_string": "single",
    "ansi_c_string": "ansi",
    "heredoc_body": "heredoc",
    "arithmetic_expansion": "number",
    "subscript": "number",
    "command_substitution": "bare",
    "process_substitution": "bare",
    "command": "bare",
}
_ESCAPES_BY_CONTEXT = {
    context: {ord(character): "\\" + character for character in special_characters}
    for context, special_characters in (("double", '\\$`"'), ("heredoc", "\\$`"), ("ansi", "\\'"))
} | {"single": {ord("'"): "'\\''"}}
_PLACEHOLDER_MARKER = "SKILLSDVALUE"
_PLACEHOLDER_LIMIT = 256
# U+DC80 to U+DCFF are permitted: they encode the bytes of a file name that is not UTF-8.
_INVALID_CHARACTER_PATTERN = re.compile("[\0\ud800-\udc7f\udd00-\udfff]")
_TRAILING_DOLLAR_PATTERN = re.compile(r"(?<![\\$])((?:\$\$)*+)\$\Z")


class BoundCommand(NamedTuple):
    """A command whose placeholders are bound to shell variables."""

    #: The source that bash runs, including the variable declarations.
    source: str
    #: The command with its values substituted, for display and for rule matching.
    display_text: str
    script: Script
    #: Whether an argument that reaches it starts with `-`.
    has_option_argument: bool


def bind_placeholders(command: Command, values: PlaceholderValues) -> BoundCommand:
    """Return `command` with each placeholder bound to a variable that is set from `values`."""
    parts = [
        part.raw_text if _is_shell_variable(part, values) and not isinstance(part, str) else part
        for part in command.parts
    ]
    placeholders = [part for part in parts if isinstance(part, Placeholder)]
    if not placeholders:
        return BoundCommand(command.source, command.source, Script(command.source), False)
    segments, contexts = _locate_placeholders(parts)
    bound_values: dict[str, BoundValue] = {}
    references, literals = [], []
    for placeholder, context in zip(placeholders, contexts, strict=True):
        is_argument_list = placeholder.kind == "all" and context == "bare"
        words = (
            tuple(values.arguments) if is_argument_list else (values.get_value(placeholder) or "",)
        )
        if any(map(_INVALID_CHARACTER_PATTERN.search, words)):
            message = (
                f"The value of `{placeholder.raw_text}` contains a NUL character or an unpaired "
                "surrogate, which a command cannot receive. Remove that character."
            )
            raise SkillsdError(ErrorCode.INVALID_ARGUMENT, message)
        name = _get_variable_name(placeholder, is_argument_list)
        bound_values[name] = BoundValue(words, _is_tainted_value(placeholder, words))
        reference = f"${{{name}[@]}}" if is_argument_list and words else f"${{{name}}}"
        # Unquoted, an empty value is no word. An empty array fails under `set -u` in bash 3.2.
        references.append(_quote_reference(reference, context) if words else reference)
        literals.append(_quote_literal(words, context))
    source, display_text = (
        _interleave_segments(segments, replacements) for replacements in (references, literals)
    )
    declarations = "".join(
        _format_declaration(name, value.words) for name, value in bound_values.items()
    )
    supplied_arguments = [
        word
        for placeholder in placeholders
        if placeholder.kind != "variable"
        for word in (
            values.arguments if placeholder.kind == "all" else [values.get_value(placeholder) or ""]
        )
    ]
    has_option_argument = any(word.lstrip().startswith("-") for word in supplied_arguments)
    return BoundCommand(
        declarations + source, display_text, Script(source, bound_values), has_option_argument
    )


def _format_declaration(name: str, words: tuple[str, ...]) -> str:
    # One `$'...'` per word: bash's parse time is quadratic in the quoted segments of a word.
    # One assignment per word: in `name=(...)`, bash 3.2 corrupts the characters 0x01 and 0x7F.
    assignments = "".join(
        f"{name}[{index}]=$'{word.translate(_ESCAPES_BY_CONTEXT['ansi'])}'; "
        for index, word in enumerate(words or ("",))
    )
    return f"{assignments}readonly {name}; "


def _is_shell_variable(part: str | Placeholder, values: PlaceholderValues) -> bool:
    """Return whether `part` is a variable that `values` does not define, so bash expands it."""
    return (
        isinstance(part, Placeholder) and part.kind == "variable" and values.get_value(part) is None
    )


def _get_variable_name(placeholder: Placeholder, is_argument_list: bool) -> str:
    if placeholder.kind == "all":
        return "_skillsd_words" if is_argument_list else "_skillsd_typed"
    return (
        f"_skillsd_{placeholder.name if placeholder.kind == 'variable' else placeholder.position}"
    )


def _is_tainted_value(placeholder: Placeholder, words: tuple[str, ...]) -> bool:
    """Return whether the `words` of `placeholder` could inject code if they were interpreted."""
    safe_pattern = r"[\w@%+=:,./ -]*" if placeholder.kind == "variable" else r"-?[0-9]+"
    return not all(re.fullmatch(safe_pattern, word) for word in words)


def _interleave_segments(segments: list[str], replacements: list[str]) -> str:
    return "".join(
        text + replacement for text, replacement in zip(segments, [*replacements, ""], strict=True)
    )


def _quote_reference(variable: str, context: _QuotingContext) -> str:
    return {
        "bare": f'"{variable}"',
        "single": f"'\"{variable}\"'",
        "ansi": f"'\"{variable}\"$'",
    }.get(context, variable)


def _quote_literal(words: tuple[str, ...], context: _QuotingContext) -> str:
    if context in ("bare", "number"):
        return shlex.join(words)
    return words[0].translate(_ESCAPES_BY_CONTEXT[context])


def _locate_placeholders(parts: list[str | Placeholder]) -> tuple[list[str], list[_QuotingContext]]:
    """Return the text segments between the placeholders of `parts`, and each quoting context."""
    data, offsets = bytearray(), []
    for part in parts:
        if isinstance(part, Placeholder):
            offsets.append(len(data))
        data += (part if isinstance(part, str) else _PLACEHOLDER_MARKER).encode(errors="replace")
    root = parse_syntax_tree(bytes(data)) if len(offsets) <= _PLACEHOLDER_LIMIT else None
    if root is None:
        message = (
            f"The command exceeds the limit of {_PLACEHOLDER_LIMIT} placeholders, "
            f"{LIMITS_DESCRIPTION}; got {len(offsets):,} placeholders, {len(data):,} bytes "
            f"and {data.count(b'|'):,} `|` characters. Move the command to a script."
        )
        raise SkillsdError(ErrorCode.LIMIT_EXCEEDED, message)
    contexts: list[_QuotingContext] = []
    # Maps an offset to `(deleted_byte_count, replacement)`; a None replacement is a placeholder.
    edits: dict[int, tuple[int, bytes | None]] = dict.fromkeys(
        offsets, (len(_PLACEHOLDER_MARKER), None)
    )
    for offset in offsets:
        context, parent_node = _find_quoting_context(root, offset)
        contexts.append(context)
        if context == "heredoc":
            edits |= _build_unquoting_edits(parent_node, data)
    encoded_segments, position = [b""], 0
    for offset, (length, replacement) in sorted(edits.items()):
        encoded_segments[-1] += data[position:offset] + (replacement or b"")
        encoded_segments += [b""] if replacement is None else []
        position = offset + length
    encoded_segments[-1] += data[position:]
    segments = [text.decode() for text in encoded_segments]
    for index, context in enumerate(contexts):
        if context in ("bare", "double", "heredoc"):  # in `$$0`, the first `$` is text
            segments[index] = _TRAILING_DOLLAR_PATTERN.sub(r"\1\\$", segments[index])
    return segments, contexts


def _find_quoting_context(root: Node, offset: int) -> tuple[_QuotingContext, Node]:
    """Return the innermost quoting context at `offset`, and the parent of its quoting node."""
    context: _QuotingContext = "bare"
    target = root.descendant_for_byte_range(offset, offset + len(_PLACEHOLDER_MARKER)) or root
    node = parent_node = root
    while node != target and (child := node.child_with_descendant(target)):
        is_arithmetic = child.child_count and child.children[0].type == "(("
        if child_context := "number" if is_arithmetic else _CONTEXT_BY_NODE_TYPE.get(child.type):
            context, parent_node = child_context, node
        node = child
    return context, parent_node


def _build_unquoting_edits(heredoc: Node, data: bytearray) -> dict[int, tuple[int, bytes | None]]:
    """Return the edits that convert a quoted `heredoc` to an unquoted one with escapes.

    A quoted here-document expands no variables.
    """
    child_by_type = {child.type: child for child in heredoc.children}
    start_node, body = child_by_type.get("heredoc_start"), child_by_type["heredoc_body"]
    raw_delimiter = bytes(data[start_node.start_byte : start_node.end_byte]) if start_node else b""
    delimiter = re.sub(rb"""['"\\]""", b"", raw_delimiter)
    if start_node is None or delimiter == raw_delimiter:
        return {}
    if _PLACEHOLDER_MARKER.encode() in delimiter or not re.fullmatch(rb"[\w.-]+", delimiter):
        display_delimiter = delimiter.decode(errors="replace").replace(_PLACEHOLDER_MARKER, "$…")
        message = (
            "The delimiter of a quoted here-document with a placeholder must contain only "
            "letters, digits, `_`, `.` and `-`, and no placeholder; "
            f"got `{display_delimiter[:40]}`. Use a delimiter such as EOF."
        )
        raise SkillsdError(ErrorCode.INVALID_SKILL, message)
    special_characters = re.compile(rb"[\\$`]").finditer(
        bytes(data), body.start_byte, body.end_byte
    )
    edits: dict[int, tuple[int, bytes | None]] = {
        match.start(): (0, b"\\") for match in special_characters
    }
    return edits | {start_node.start_byte: (len(raw_delimiter), delimiter)}
